// PointNet++ feature propagation (pointnet2_ops, mmcv).
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index b, Index c, Index n) {
  for (Index k = 0; k < 3; ++k) op.out += op.weight(b, n, k) * op.features(b, c, op.index(b, n, k));
}

}  // namespace OP_NAMESPACE
