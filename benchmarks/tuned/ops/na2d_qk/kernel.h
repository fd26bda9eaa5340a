// Neighborhood attention logits (NATTEN's natten2dqkrpb). The window stops at the edge.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index b, Index a, Index y, Index x, Index j) {
  Index size = op.kernel_size;
  Index ky = clamp(y - size / 2, 0, op.H - size) + j / size;
  Index kx = clamp(x - size / 2, 0, op.W - size) + j % size;
  for (Index d = 0; d < op.D; ++d) op.out += op.query(b, a, y, x, d) * op.key(b, a, ky, kx, d);
  if (op.rpb) op.out += op.rpb(a, ky - y + size - 1, kx - x + size - 1);
}

}  // namespace OP_NAMESPACE
