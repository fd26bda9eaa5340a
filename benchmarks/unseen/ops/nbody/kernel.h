// All-pairs softened gravitational acceleration, as in GPU Gems 3 and CUDA's nbody sample.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index i, Index axis) {
  for (Index j = 0; j < op.N; ++j) {
    if (j == i) continue;
    const auto squared = square(op.position(j, 0) - op.position(i, 0)) +
                         square(op.position(j, 1) - op.position(i, 1)) +
                         square(op.position(j, 2) - op.position(i, 2)) +
                         square(op.real(op.softening));
    share(rsqrt(squared), [&](auto inverse) {
      const auto offset = op.position(j, axis) - op.position(i, axis);
      op.out += op.mass(j) * offset * inverse * inverse * inverse;
    });
  }
}

}  // namespace OP_NAMESPACE
