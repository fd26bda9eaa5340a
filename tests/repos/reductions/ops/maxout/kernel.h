#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// A compiler would like to fuse this product and sum, but only in some passes.
OP_FN void forward(auto& op, Index n) {
  for (Index k = 0; k < op.K; ++k) op.out.max(op.x(n, k) * op.slope(k) + op.bias(k));
}

}  // namespace OP_NAMESPACE
