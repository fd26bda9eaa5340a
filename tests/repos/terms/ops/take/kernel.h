#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index m) {
  for (Index k = 0; k < op.K; ++k) op.out += op.x(op.index(m, k));
  if (op.position) op.out += op.x(Index(op.position(m)));
}

}  // namespace OP_NAMESPACE
