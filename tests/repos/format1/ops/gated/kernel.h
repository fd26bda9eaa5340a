// Opsmith format 1
#pragma once

#include "arguments.h"
#include "ops/common.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  const Real shifted = op.x + op.bias.value_or(0);
  op.out = halved(gelu(shifted) * op.gain);
}

}  // namespace OP_NAMESPACE
