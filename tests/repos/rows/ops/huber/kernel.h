// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  auto error = abs(op.x - op.target);
  auto loss = error < op.delta ? 0.5 * square(error) : op.delta * (error - 0.5 * op.delta);
  op.out = op.sum(op.mask ? loss : 0) / max(op.sum(op.mask), 1);
}

}  // namespace OP_NAMESPACE
