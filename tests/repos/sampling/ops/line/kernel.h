#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index p, Index c) {
  const auto t = op.times(n, p);
  if (op.clip) {
    op.out += op.signal.sample(n, border(t), c);
  } else {
    op.out += op.signal.sample(n, t, c);
  }
}

}  // namespace OP_NAMESPACE
