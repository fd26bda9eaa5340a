// Scaled attention softmax. True in mask hides a key; a row with no key left is zero.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  const bool keep = !op.mask.value_or(false);
  const Real z = where(keep, op.scores * op.scale, -kInfinity);
  const Real e = where(keep, exp(z - detach(op.max(z))), 0);
  op.out = where(keep, e / op.sum(e), 0);
}

}  // namespace OP_NAMESPACE
