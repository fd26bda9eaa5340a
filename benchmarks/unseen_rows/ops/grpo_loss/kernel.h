// The per-token GRPO loss from logits, of DeepSeekMath and TRL, which Liger Kernel fuses.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  op.require(op.token >= 0 && op.token < op.length, "a token is out of range");
  const Real z = op.logits / op.temperature;
  const Real logp = op.log_softmax(z, op.sum(where(op.position == op.token, z, 0)));
  const Real ratio = exp(logp - op.old_logp);
  const Real clipped = clamp(ratio, 1 - op.eps_low, 1 + op.eps_high);
  op.loss = -minimum(ratio * op.advantage, clipped * op.advantage);
  if (op.ref_logp) {
    const Real gap = *op.ref_logp - logp;
    const Real kl = expm1(gap) - gap;
    op.loss += op.beta * kl;
    op.kl = kl;
  }
}

}  // namespace OP_NAMESPACE
