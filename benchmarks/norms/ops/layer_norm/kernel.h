// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  auto centred = op.x - op.mean(op.x);
  op.out = centred * rsqrt(op.mean(square(centred)) + op.eps) * op.weight + op.bias;
}

}  // namespace OP_NAMESPACE
