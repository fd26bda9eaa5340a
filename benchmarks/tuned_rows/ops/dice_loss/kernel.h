// Soft Dice loss from logits, over the whole batch.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  const Real p = sigmoid(op.logits);
  const Real overlap = op.sum(p * op.target);
  const Real size = op.squared ? op.sum(square(p) + square(op.target)) : op.sum(p + op.target);
  op.out = 1 - (2 * overlap + op.smooth) / (size + op.smooth);
}

}  // namespace OP_NAMESPACE
