#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index shift, Index p, Index q) {
  const Index dy = (shift / op.D - op.D / 2) * op.stride2;
  const Index dx = (shift % op.D - op.D / 2) * op.stride2;
  const Index top = p * op.stride1 + op.max_displacement - op.pad_size;
  const Index left = q * op.stride1 + op.max_displacement - op.pad_size;
  const auto scale = op.real(1) / (op.kernel_size * op.kernel_size * op.C);
  for (Index y = top; y < top + op.kernel_size; ++y) {
    for (Index x = left; x < left + op.kernel_size; ++x) {
      // A product with the padding counts, since it is NaN if the other factor is not finite.
      if (!op.input1.contains(n, 0, y, x) && !op.input2.contains(n, 0, y + dy, x + dx)) continue;
      for (Index c = 0; c < op.C; ++c) {
        op.out += op.input1.padded(n, c, y, x) * op.input2.padded(n, c, y + dy, x + dx) * scale;
      }
    }
  }
}

}  // namespace OP_NAMESPACE
