// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) { op.out = op.x * rsqrt(op.mean(square(op.x)) + op.eps) * op.weight; }

}  // namespace OP_NAMESPACE
