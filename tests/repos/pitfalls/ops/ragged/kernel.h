#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n) {
  for (Index e = op.ends.padded(n - 1); e < op.ends(n); ++e) op.out += op.scale() * op.x(e);
}

}  // namespace OP_NAMESPACE
