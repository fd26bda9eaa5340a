// Particle-to-grid velocities with quadratic B-splines: P2G in PIC and MPM, as in Taichi's mpm3d.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// The weight of a node that lies `offset` away, for offsets of up to 1.5.
OP_FN auto spline(auto offset) {
  return where(abs(offset) < 0.5, 0.75 - square(offset), 0.5 * square(1.5 - abs(offset)));
}

// Positions are in cells. Nodes outside the grid are dropped.
OP_FN void forward(auto& op, Index p) {
  const auto x = op.position(p, 0);
  const auto y = op.position(p, 1);
  const auto z = op.position(p, 2);
  const Index x0 = Index(detach(floor(x - 0.5)));
  const Index y0 = Index(detach(floor(y - 0.5)));
  const Index z0 = Index(detach(floor(z - 0.5)));
  for (Index i = 0; i < 3; ++i) {
    for (Index j = 0; j < 3; ++j) {
      for (Index k = 0; k < 3; ++k) {
        const auto weight = spline(x - (x0 + i)) * spline(y - (y0 + j)) * spline(z - (z0 + k));
        op.node_mass.padded(x0 + i, y0 + j, z0 + k) += weight * op.mass(p);
        for (Index d = 0; d < 3; ++d) {
          op.momentum.padded(x0 + i, y0 + j, z0 + k, d) += weight * op.mass(p) * op.velocity(p, d);
        }
      }
    }
  }
}

OP_FN void finish(auto& op, Index i, Index j, Index k, Index d) {
  op.out += op.momentum(i, j, k, d) / (op.node_mass(i, j, k) + op.eps);
}

}  // namespace OP_NAMESPACE
