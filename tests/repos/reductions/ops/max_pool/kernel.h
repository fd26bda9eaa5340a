#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// It walks the window backwards, so a tie is not won by coming first.
OP_FN void forward(auto& op, Index n, Index c, Index p, Index q) {
  for (Index y = 2 * p + 1; y >= 2 * p - 1; --y) {
    for (Index x = 2 * q + 1; x >= 2 * q - 1; --x) {
      if (op.x.contains(n, c, y, x)) op.out.max(op.x(n, c, y, x), y * op.W + x);
    }
  }
}

}  // namespace OP_NAMESPACE
