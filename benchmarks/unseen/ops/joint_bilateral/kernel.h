// Joint bilateral filter with an RGB guide and reflected edges, as in Kornia and OpenCV.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN Index reflect(Index i, Index size) { return i < 0 ? -i : i < size ? i
                                                                        : 2 * size - 2 - i; }

OP_FN void forward(auto& op, Index n, Index c, Index y, Index x) {
  const auto color_scale = -0.5 / square(op.real(op.sigma_color));
  const auto space_scale = -0.5 / square(op.real(op.sigma_space));
  for (Index dy = -op.radius; dy <= op.radius; ++dy) {
    for (Index dx = -op.radius; dx <= op.radius; ++dx) {
      const Index v = reflect(y + dy, op.H);
      const Index u = reflect(x + dx, op.W);
      const auto distance = square(op.guide(n, 0, v, u) - op.guide(n, 0, y, x)) +
                            square(op.guide(n, 1, v, u) - op.guide(n, 1, y, x)) +
                            square(op.guide(n, 2, v, u) - op.guide(n, 2, y, x));
      const auto w = exp(color_scale * distance + space_scale * (dy * dy + dx * dx));
      op.total += w * op.input(n, c, v, u);
      if (c == 0) op.weight(n, 0, y, x) += w;
    }
  }
}

OP_FN void finish(auto& op, Index n, Index c, Index y, Index x) {
  op.out += op.total(n, c, y, x) / op.weight(n, 0, y, x);
}

}  // namespace OP_NAMESPACE
