#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Sums that need each other and reach both states, a branch, and a choice for each component.
OP_FN void forward(auto& op) {
  auto key = op.key * rsqrt(1 + op.sum(square(op.key)));
  if (op.rate > 0) key *= exp(-square(op.rate));
  op.error = op.error / 4 + (op.value - op.sum(op.w * key)) / 2;
  op.w += sigmoid(op.rate) * op.error * key;
  op.weights = where(op.w > 0 && key > -0.5, op.w, op.error * leaky_relu(op.w, 0.25));
  op.out = op.sum(op.w * op.weights) * op.value;
}

}  // namespace OP_NAMESPACE
