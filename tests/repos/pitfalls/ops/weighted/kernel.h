#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// sum_over() is a plain loop, so its body may change local variables.
OP_FN void forward(auto& op, Index n) {
  auto total = op.real(0);
  op.sum_over([&](Index c) { total += op.w(c); });
  Index seen = 0;
  const auto all_but_the_first = [&](Index c) {
    if (seen++ > 0) op.out += op.w(c) * op.x(n, c) / total;
  };
  op.sum_over([&](Index c) { all_but_the_first(c); });
  op.sum_over([&](Index c) { op.out += (c == 0) * op.w(c) * op.x(n, c) / total; });
}

}  // namespace OP_NAMESPACE
