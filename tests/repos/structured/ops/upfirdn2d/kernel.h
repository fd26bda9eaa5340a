#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Puts zeros between pixels, pads, filters and keeps every `down`th result, all in one pass.
OP_FN void forward(auto& op, Index n, Index c, Index p, Index q) {
  for (Index r = 0; r < op.R; ++r) {
    for (Index s = 0; s < op.S; ++s) {
      const Index y = p * op.down[1] - op.padding[2] + r, x = q * op.down[0] - op.padding[0] + s;
      if (y % op.up[1] != 0 || x % op.up[0] != 0) continue;
      const auto tap = op.taps(op.flip ? r : op.R - 1 - r, op.flip ? s : op.S - 1 - s);
      op.out += op.gain * tap * op.x.padded(n, c, y / op.up[1], x / op.up[0]);
    }
  }
}

}  // namespace OP_NAMESPACE
