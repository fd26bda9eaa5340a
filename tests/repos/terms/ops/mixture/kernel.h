#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Terms before, inside and between loops, with indices that follow the loop's and others that don't.
OP_FN void forward(auto& op, Index n, Index k, Index y, Index x) {
  if (op.bias) op.out += op.bias(k);
  share(sin(op.gain(n, y, x)), [&](auto gain) {
    op.sum_over([&](Index c) {
      op.out += gain * op.weight(k, c) * (op.x(n, c, y, x) + op.x.padded(n, c, y, x + k - 1));
    });
  });
  op.sum_over([&](Index c) {
    if (c % 3 == 1) op.out += op.x(n, op.C - 1 - c, y, x) * op.gain(n, y, x);
    op.total(n, c) += op.x(n, c, y, x) / op.K;
  });
}

}  // namespace OP_NAMESPACE
