#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index y, Index x) {
  for (Index r = 0; r < op.R; ++r) {
    for (Index s = 0; s < op.S; ++s) {
      op.out += op.weight(c, r, s) * op.x.padded(n, c, y + r - op.R / 2, x + s - op.S / 2);
    }
  }
}

}  // namespace OP_NAMESPACE
