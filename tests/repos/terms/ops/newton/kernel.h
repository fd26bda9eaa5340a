#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Without share(), the term would double in size at each step.
template <int Steps>
OP_FN void refine(auto& op, auto x, auto root) {
  if constexpr (Steps == 0) {
    op.out += root;
  } else {
    share(0.5 * (root + x / root), [&](auto better) { refine<Steps - 1>(op, x, better); });
  }
}

OP_FN void forward(auto& op, Index n) {
  share(square(op.x0(n)) + 1, [&](auto x) { refine<12>(op, x, x); });
}

}  // namespace OP_NAMESPACE
