// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) { op.out = (op.x - op.mean(op.x)) * op.weight + op.shift; }

}  // namespace OP_NAMESPACE
