#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  op.h = sigmoid(op.gate) * op.h + op.x;
  op.out = sin(op.h);
}

}  // namespace OP_NAMESPACE
