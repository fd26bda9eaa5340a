#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index q, Index m, Index d) {
  for (Index l = 0; l < op.L; ++l) {
    const Index start = op.starts(l), height = op.shapes(l, 0), width = op.shapes(l, 1);
    for (Index p = 0; p < op.P; ++p) {
      auto x = op.locations(n, q, m, l, p, 0) * width - 0.5;
      auto y = op.locations(n, q, m, l, p, 1) * height - 0.5;
      op.out += op.weights(n, q, m, l, p) *
                op.value.sample(n, flattened(start, height, width, y, x), m, d);
    }
  }
}

}  // namespace OP_NAMESPACE
