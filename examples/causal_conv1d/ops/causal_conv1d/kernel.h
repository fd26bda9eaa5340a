#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index t) {
  for (Index k = 0; k < op.K; ++k) {
    op.total += op.weight(c, k) * op.x.padded(n, c, t + k - (op.K - 1));
  }
}

// A bias that is None reads as zeros.
OP_FN void finish(auto& op, Index n, Index c, Index t) {
  auto z = op.total(n, c, t) + op.bias(c);
  op.out += where(op.silu, silu(z), z);
}

}  // namespace OP_NAMESPACE
