// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  if (op.centred) op.mean = op.row().mean(op.x);
  auto moved = op.x - op.mean;
  op.out = moved * rsqrt(op.row().mean(square(moved * op.gain.value_or(1))) + 0.1) * op.weight;
}

}  // namespace OP_NAMESPACE
