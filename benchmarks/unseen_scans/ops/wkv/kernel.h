// Opsmith format 1
#include "arguments.h"

namespace OP_NAMESPACE {

// RWKV-4's WKV: a mean of v, weighted by exp(k) and fading with age. The sums num and den are held
// divided by exp(peak), so that neither overflows.
OP_FN void forward(auto& op) {
  auto now = op.bonus + op.k;
  auto top = maximum(op.peak, now);
  auto past = exp(op.peak - top);
  auto fresh = exp(now - top);
  op.out = (past * op.num + fresh * op.v) / (past * op.den + fresh);

  auto faded = op.peak - exp(op.decay);
  op.peak = maximum(faded, op.k);
  past = exp(faded - op.peak);
  fresh = exp(op.k - op.peak);
  op.num = past * op.num + fresh * op.v;
  op.den = past * op.den + fresh;
}

}  // namespace OP_NAMESPACE
