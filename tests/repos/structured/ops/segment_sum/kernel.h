#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index segment, Index c) {
  for (Index n = op.offsets(segment); n < op.offsets(segment + 1); ++n) op.out += op.values(n, c);
}

}  // namespace OP_NAMESPACE
