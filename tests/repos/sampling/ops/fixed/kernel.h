#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Coordinates that are builtin floats, and arguments that hold no coordinate at all.
OP_FN void forward(auto& op, Index n) {
  op.out += op.x.sample(n, 0.25) + op.x.sample(n, border(-0.5f)) + op.x.sample(n, flattened(1, 2, 1.5));
  op.out += op.x.sample(n, border(op.L)) * op.x.sample(n, flattened(0, 2, 2, 1, 0));
  op.out += op.x.sample(n, 1) + op.x.sample(n, -1) + op.x.sample(n, flattened(0, 2, 2, 0, 2));
}

}  // namespace OP_NAMESPACE
