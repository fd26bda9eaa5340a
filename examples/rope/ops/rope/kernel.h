#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index b, Index t, Index h, Index d) {
  const Index half = op.D / 2;
  op.out += op.x(b, t, h, d) * op.cos(t, d);
  if (d < half) {
    op.out += -op.x(b, t, h, d + half) * op.sin(t, d);
  } else {
    op.out += op.x(b, t, h, d - half) * op.sin(t, d);
  }
}

}  // namespace OP_NAMESPACE
