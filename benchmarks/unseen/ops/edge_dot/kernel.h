// A dot product for each edge and head of a graph (SDDMM), as in DGL's u_dot_v.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index e, Index h) {
  for (Index d = 0; d < op.D; ++d) {
    op.out += op.query(op.target(e), h, d) * op.key(op.source(e), h, d);
  }
}

}  // namespace OP_NAMESPACE
