// fairseq's dynamicconv: each time step has its own filter, which a head's channels share.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index b, Index c, Index t) {
  Index head = c / (op.C / op.A);
  for (Index k = 0; k < op.K; ++k) {
    op.out += op.weight(b, head, k, t) * op.x.padded(b, c, t + k - op.padding_l);
  }
}

}  // namespace OP_NAMESPACE
