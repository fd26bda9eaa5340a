// Attention softmax with a learned sink logit in its denominator, from gpt-oss.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  const Real z = op.scores * op.scale;
  // The shift cancels, so it needs no gradient. With the sink in it, a row of -inf gives zeros.
  const Real top = detach(maximum(op.max(z), op.sink));
  const Real weight = exp(z - top);
  op.out = weight / (op.sum(weight) + exp(op.sink - top));
}

}  // namespace OP_NAMESPACE
