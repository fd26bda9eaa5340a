#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n) { op.out += op.x(n) * op.factor; }

}  // namespace OP_NAMESPACE
