// Bicubic resizing (Keys, a = -0.75), as in ATen's upsample_bicubic2d and OpenCV's INTER_CUBIC.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// The weight of a pixel that lies `offset` away, for offsets of up to 2.
OP_FN auto cubic(auto offset) {
  const auto d = abs(offset);
  return where(d <= 1, (1.25 * d - 2.25) * d * d + 1, ((-0.75 * d + 3.75) * d - 6) * d + 3);
}

OP_FN void forward(auto& op, Index n, Index c, Index y, Index x) {
  const auto source_y = op.real(op.H) / op.height * (op.real(y) + 0.5) - 0.5;
  const auto source_x = op.real(op.W) / op.width * (op.real(x) + 0.5) - 0.5;
  const Index top = Index(detach(floor(source_y))) - 1;
  const Index left = Index(detach(floor(source_x))) - 1;
  for (Index i = 0; i < 4; ++i) {
    for (Index j = 0; j < 4; ++j) {
      const Index v = clamp(top + i, 0, op.H - 1);
      const Index u = clamp(left + j, 0, op.W - 1);
      op.out += cubic(source_y - (top + i)) * cubic(source_x - (left + j)) * op.input(n, c, v, u);
    }
  }
}

}  // namespace OP_NAMESPACE
