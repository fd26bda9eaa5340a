#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  op.h = op.decay * where(op.reset.value_or(false), 0, op.h) + op.x;
  op.out = tanh(op.h) * (op.position + 1) / op.length;
}

}  // namespace OP_NAMESPACE
