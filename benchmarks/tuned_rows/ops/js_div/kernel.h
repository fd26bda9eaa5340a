// Generalised Jensen-Shannon divergence from logits, one value for each token.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  op.require(op.beta > 0 && op.beta < 1, "beta must be strictly between 0 and 1");
  const Real s = op.student / op.temperature, t = op.teacher / op.temperature;
  const Real log_q = op.log_softmax(s), log_p = op.log_softmax(t);
  const Real log_m = logaddexp(log_p + log(op.beta), log_q + log1p(-op.beta));
  op.out = op.sum(op.beta * exp(log_p) * (log_p - log_m) +
                  (1 - op.beta) * exp(log_q) * (log_q - log_m));
}

}  // namespace OP_NAMESPACE
