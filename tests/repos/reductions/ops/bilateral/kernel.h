#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index y, Index x) {
  for (Index i = y - 1; i <= y + 1; ++i) {
    for (Index j = x - 1; j <= x + 1; ++j) {
      auto w = exp(-square(op.guide.padded(n, 0, i, j) - op.guide(n, 0, y, x)));
      op.total += w * op.x.padded(n, c, i, j);
      if (c == 0) op.weight(n, 0, y, x) += w;
    }
  }
}

// Both steps add to the gradient of x.
OP_FN void finish(auto& op, Index n, Index c, Index y, Index x) {
  op.out += op.total(n, c, y, x) / op.weight(n, 0, y, x) - op.detail * op.x(n, c, y, x);
}

}  // namespace OP_NAMESPACE
