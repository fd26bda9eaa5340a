#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Sums one point's samples of L images, which lie end to end along S.
OP_FN void forward(auto& op, Index n, Index p, Index c) {
  const auto y = op.points(n, p, 1), x = op.points(n, p, 0);
  for (Index level = 0; level < op.L; ++level) {
    const Index start = op.starts(level), height = op.shapes(level, 0), width = op.shapes(level, 1);
    if (op.clip) {
      op.out += op.value.sample(n, flattened(start, height, width, border(y), border(x)), c);
    } else {
      op.out += op.value.sample(n, flattened(start, height, width, y, x), c);
    }
  }
}

}  // namespace OP_NAMESPACE
