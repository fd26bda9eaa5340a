// Opsmith format 1
#pragma once

#include "arguments.h"
#include "ops/common.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index b, Index w) {
  for (Index d = -op.radius; d <= op.radius; ++d) op.out += halved(op.x.padded(b, w + d));
}

}  // namespace OP_NAMESPACE
