// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  op.total = op.x + op.residual;
  op.out = op.total * rsqrt(op.mean(square(op.total)) + op.eps) * op.weight;
}

}  // namespace OP_NAMESPACE
