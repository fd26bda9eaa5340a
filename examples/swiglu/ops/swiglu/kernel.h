#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) { op.out = silu(op.gate) * op.up; }

}  // namespace OP_NAMESPACE
