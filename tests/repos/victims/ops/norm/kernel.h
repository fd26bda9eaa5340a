// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) { op.out = op.mean(sin(op.x)) * op.weight + op.shift * op.softmax(op.x); }

}  // namespace OP_NAMESPACE
