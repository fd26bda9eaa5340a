#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void add(auto op, auto term) { op.out += term; }

OP_FN void forward(auto& op, Index n) {
  share(op.shift(), [&](auto shift) {
    for (Index c = 0; c < op.x.size(-1); ++c) {
      const auto mask = op.mask ? op.mask(c) : 1;
      add(op, mask >= 3 ? 0 : mask * op.scale() * (op.x(n, c) + shift));
    }
  });
}

}  // namespace OP_NAMESPACE
