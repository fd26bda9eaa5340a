#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Each head samples P points on each level. The levels' images lie end to end along S.
OP_FN void forward(auto& op, Index n, Index q, Index channel) {
  const Index head = channel / op.D, d = channel % op.D;
  for (Index level = 0; level < op.L; ++level) {
    const Index height = op.level_shapes(level, 0), width = op.level_shapes(level, 1);
    const auto pixel = [&](Index row, Index column) {
      const bool inside = row >= 0 && row < height && column >= 0 && column < width;
      return op.value.padded(n, inside ? op.level_starts(level) + row * width + column : -1, head, d);
    };
    for (Index p = 0; p < op.P; ++p) {
      const auto x = op.locations(n, q, head, level, p, 0) * width - 0.5;
      const auto y = op.locations(n, q, head, level, p, 1) * height - 0.5;
      if (x < -1 || y < -1 || x >= width || y >= height) continue;
      const Index left = Index(detach(floor(x))), top = Index(detach(floor(y)));
      const auto along = [&](Index row) { return lerp(pixel(row, left), pixel(row, left + 1), x - left); };
      op.out += op.weights(n, q, head, level, p) * lerp(along(top), along(top + 1), y - top);
    }
  }
}

}  // namespace OP_NAMESPACE
