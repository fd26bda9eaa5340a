// Greyscale morphological dilation with SAME padding, as in tf.nn.dilation2d and Kornia.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index y, Index x) {
  for (Index r = 0; r < op.R; ++r) {
    for (Index s = 0; s < op.S; ++s) {
      const Index v = y + r - (op.R - 1) / 2;
      const Index u = x + s - (op.S - 1) / 2;
      if (op.input.contains(n, c, v, u)) op.out.max(op.input(n, c, v, u) + op.weight(c, r, s));
    }
  }
}

}  // namespace OP_NAMESPACE
