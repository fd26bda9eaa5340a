// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  const bool counts = op.target != op.ignore_index;
  op.require(!counts || (op.target >= 0 && op.target < op.length), "a target is out of range");
  auto picked = op.sum(where(op.position == op.target, op.logits, 0));
  // `where` keeps a logit of -inf out of a loss that is not smoothed.
  auto mean = op.mean(op.logits);
  auto wanted = where(op.label_smoothing > 0, picked + op.label_smoothing * (mean - picked), picked);
  op.out = where(counts, -op.log_softmax(op.logits, wanted), 0);
}

}  // namespace OP_NAMESPACE
