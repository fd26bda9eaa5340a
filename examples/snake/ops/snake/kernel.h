#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) { op.out = op.x + square(sin(op.alpha * op.x)) / (op.alpha + op.eps); }

}  // namespace OP_NAMESPACE
