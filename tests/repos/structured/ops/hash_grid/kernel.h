#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Interpolates features between the corners of a point's cell. A hash finds each corner's row.
OP_FN void forward(auto& op, Index n, Index level, Index f) {
  const Index cells = op.coarsest * (level % 16 + 1) * (level % 16 + 1);
  const auto x = op.points(n, 0) * cells, y = op.points(n, 1) * cells;
  const auto left = detach(floor(x)), top = detach(floor(y));
  const auto corner = [&](Index right, Index down) {
    const Index hash = ((Index(left) + right) & 0xffff) ^ ((Index(top) + down) & 0xffff) * 2654435761;
    return op.table(level, hash % op.T, f);
  };
  const auto along = [&](Index down) { return lerp(corner(0, down), corner(1, down), x - left); };
  op.out += lerp(along(0), along(1), y - top);
}

}  // namespace OP_NAMESPACE
