// Cosine similarity along dim, as F.cosine_similarity.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  // PyTorch clamps each norm outside autograd, so the gradient passes through the clamp.
  const auto norm = [&](Real squares) {
    const Real n = where(squares > 0, sqrt(squares), 0);
    return n + detach(maximum(n, op.eps) - n);
  };
  const Real n1 = norm(op.sum(square(op.x1))), n2 = norm(op.sum(square(op.x2)));
  op.out = op.sum(op.x1 * op.x2) / (n1 * n2);
}

}  // namespace OP_NAMESPACE
