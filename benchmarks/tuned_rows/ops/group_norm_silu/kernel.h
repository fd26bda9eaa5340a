// Group norm, then SiLU. x is [N, G, C / G, H * W]; weight and bias are [G, C / G, 1].
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  const Real centred = op.x - op.mean(op.x);
  Real y = centred * rsqrt(op.mean(square(centred)) + op.eps);
  if (op.weight) y *= *op.weight;
  if (op.bias) y += *op.bias;
  op.out = silu(y);
}

}  // namespace OP_NAMESPACE
