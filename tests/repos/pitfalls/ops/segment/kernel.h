#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto op, Index n) { op.out.padded(op.index(n)) += op.x(n); }

}  // namespace OP_NAMESPACE
