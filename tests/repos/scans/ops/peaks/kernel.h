#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  op.is_new = op.x > op.peak;
  if (op.is_new) op.peak = op.x;
  op.h = tanh(op.gain.value_or(0.5) * op.h + op.x);
  op.out = op.h * op.peak;
}

}  // namespace OP_NAMESPACE
