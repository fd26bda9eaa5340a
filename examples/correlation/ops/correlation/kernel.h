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
      const bool has_first = op.input1.contains(n, 0, y, x);
      const bool has_second = op.input2.contains(n, 0, y + dy, x + dx);
      if (has_first && has_second) {
        op.sum_over([&](Index c) {
          op.out += op.input1(n, c, y, x) * op.input2(n, c, y + dy, x + dx) * scale;
        });
      } else if (has_first || has_second) {
        // A product with the padding is 0 and has no gradient, but a NaN or an infinity makes it NaN.
        op.sum_over([&](Index c) {
          op.out += 0 * detach(op.input1.padded(n, c, y, x) + op.input2.padded(n, c, y + dy, x + dx));
        });
      }
    }
  }
}

}  // namespace OP_NAMESPACE
