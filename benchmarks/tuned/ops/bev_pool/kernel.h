// Lift-Splat voxel pooling (BEVDet's bev_pool_v2, BEVDepth). A cell of -1 is off the grid.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index b, Index n, Index d, Index h, Index w) {
  Index cell = op.cell(b, n, d, h, w);
  if (cell < 0) return;
  for (Index c = 0; c < op.C; ++c) {
    op.out(b, cell, c) += op.depth(b, n, d, h, w) * op.features(b, n, h, w, c);
  }
}

}  // namespace OP_NAMESPACE
