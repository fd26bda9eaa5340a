// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index m) {
  for (Index d = 0; d < op.D; ++d) op.out += abs(op.a(n, d) - op.b(m, d));
}

}  // namespace OP_NAMESPACE
