#pragma once

#include "arguments.h"
#include "opsmith/core/context.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n) { op.out += op.x(n) * op.factor; }

// So that a test can see which path ran.
inline bool suits_fast_path(const auto& op, Index stride) {
  if (op.factor < 0 && stride == 1) fail("the fast path ran");
  return stride == 1;
}

}  // namespace OP_NAMESPACE
