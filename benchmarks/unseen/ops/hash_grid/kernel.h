// Multiresolution hash encoding from Instant-NGP and tiny-cuda-nn, with every level hashed.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN Index spatial_hash(Index x, Index y, Index z) {
  return Index(uint32_t(x) ^ (uint32_t(y) * 2654435761u) ^ (uint32_t(z) * 805459861u));
}

OP_FN void forward(auto& op, Index p, Index l, Index f) {
  const auto x = op.points(p, 0) * op.resolution(l);
  const auto y = op.points(p, 1) * op.resolution(l);
  const auto z = op.points(p, 2) * op.resolution(l);
  const Index x0 = Index(detach(floor(x)));
  const Index y0 = Index(detach(floor(y)));
  const Index z0 = Index(detach(floor(z)));
  for (Index i = 0; i < 2; ++i) {
    for (Index j = 0; j < 2; ++j) {
      for (Index k = 0; k < 2; ++k) {
        const auto wx = where(i == 1, x - x0, 1 - (x - x0));
        const auto wy = where(j == 1, y - y0, 1 - (y - y0));
        const auto wz = where(k == 1, z - z0, 1 - (z - z0));
        op.out += wx * wy * wz * op.table(l, spatial_hash(x0 + i, y0 + j, z0 + k) % op.T, f);
      }
    }
  }
}

}  // namespace OP_NAMESPACE
