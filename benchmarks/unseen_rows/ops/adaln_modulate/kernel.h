// Adaptive LayerNorm with a shift and scale for each sample, from diffusion transformers (DiT).
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  const Real centred = op.x - op.mean(op.x);
  const Real normed = centred * rsqrt(op.mean(square(centred)) + op.eps);
  op.out = normed * (1 + op.scale) + op.shift;
}

}  // namespace OP_NAMESPACE
