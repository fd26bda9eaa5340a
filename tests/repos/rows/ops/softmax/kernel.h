// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// The kind of the first reduction depends on an argument.
OP_FN void forward(auto& op) {
  if (op.logs) {
    op.out = op.log_softmax(op.x);
  } else {
    auto weight = exp(op.x - detach(op.max(op.x)));
    op.out = weight / op.sum(weight);
  }
}

}  // namespace OP_NAMESPACE
