#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index p, Index q) {
  for (Index i = 0; i < op.FH; ++i) {
    for (Index j = 0; j < op.FW; ++j) {
      // Where this tap lies in the upsampled image, which is zero between the pixels of x.
      const Index y = p * op.down + i - op.padding[2];
      const Index x = q * op.down + j - op.padding[0];
      if (y % op.up != 0 || x % op.up != 0) continue;
      op.out += op.taps(op.FH - 1 - i, op.FW - 1 - j) * op.x.padded(n, c, y / op.up, x / op.up);
    }
  }
}

}  // namespace OP_NAMESPACE
