// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  op.high = op.max(op.x);
  op.low = op.min(tanh(op.x));
  op.first = Index(detach(op.min(op.x == op.high || isnan(op.x) ? op.position : op.length)));
  op.soft = op.logsumexp(op.x);
  op.weights = op.softmax(op.x);
}

}  // namespace OP_NAMESPACE
