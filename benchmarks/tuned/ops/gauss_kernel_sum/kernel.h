// Gaussian kernel product between two 3-D point sets (KeOps, Deformetrica's LDDMM).
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index b, Index i, Index e) {
  auto scale = -0.5 / (op.sigma * op.sigma);
  for (Index j = 0; j < op.M; ++j) {
    auto distance = square(op.x(b, i, 0) - op.y(b, j, 0)) + square(op.x(b, i, 1) - op.y(b, j, 1)) +
                    square(op.x(b, i, 2) - op.y(b, j, 2));
    op.out += exp(scale * distance) * op.signal(b, j, e);
  }
}

}  // namespace OP_NAMESPACE
