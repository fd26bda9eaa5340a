// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  auto dt = op.delta + op.delta_bias.value_or(0);
  if (op.delta_softplus) dt = softplus(dt);
  op.h = exp(dt * op.A) * op.h + dt * op.u * op.B;
  op.out = op.sum(op.C * op.h) + op.D.value_or(0) * op.u;
  if (op.z) op.out *= silu(*op.z);
}

}  // namespace OP_NAMESPACE
