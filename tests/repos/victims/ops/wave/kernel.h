#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) { op.out = op.x * sin(op.rate + op.shift); }

}  // namespace OP_NAMESPACE
