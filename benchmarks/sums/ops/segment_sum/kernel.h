// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index e, Index c) { op.out(op.segment(e), c) += op.x(e, c); }

}  // namespace OP_NAMESPACE
