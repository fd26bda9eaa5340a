// Hinton's distillation loss on logits, T^2 KL(teacher || student), as in DistilBERT.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  const Real log_q = op.log_softmax(op.student / op.temperature);
  const Real log_p = op.log_softmax(op.teacher / op.temperature);
  op.out = square(op.temperature) * op.sum(exp(log_p) * (log_p - log_q));
}

}  // namespace OP_NAMESPACE
