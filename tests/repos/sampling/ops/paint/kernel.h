#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// The plane has 2 x 3 rows of `length` pixels, and may stick out of the output at either end.
OP_FN void forward(auto& op, Index p, Index c) {
  op.out.splat(c, flattened(op.start, 2, 3, op.length, border(p), p % 4, op.times(p))) += op.features(p, c);
}

}  // namespace OP_NAMESPACE
