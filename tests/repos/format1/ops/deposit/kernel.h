// Opsmith format 1
#pragma once

#include "arguments.h"
#include "ops/common.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index w) { op.out(n, w / op.width) += halved(op.x(n, w)); }

}  // namespace OP_NAMESPACE
