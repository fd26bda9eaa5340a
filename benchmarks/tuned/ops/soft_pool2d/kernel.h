// SoftPool (alexandrosstergiou/SoftPool): the softmax-weighted mean of each window.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index p, Index q) {
  for (Index r = 0; r < op.kernel_size; ++r) {
    for (Index s = 0; s < op.kernel_size; ++s) {
      auto value = op.x(n, c, p * op.stride + r, q * op.stride + s);
      op.total += exp(value) * value;
      op.mass += exp(value);
    }
  }
}

OP_FN void finish(auto& op, Index n, Index c, Index p, Index q) {
  op.out += op.total(n, c, p, q) / op.mass(n, c, p, q);
}

}  // namespace OP_NAMESPACE
