// Max aggregation of messages (torch_scatter's scatter_max), without the argmax.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index e, Index c) { op.out(op.index(e), c).max(op.src(e, c)); }

}  // namespace OP_NAMESPACE
