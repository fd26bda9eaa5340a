#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index p) {
  // From grid_sample's coordinates, which span [-1, 1], to pixels.
  const auto pixel = [&](Index axis, Index size) { return ((op.points(n, p, axis) + 1) * size - 1) / 2; };
  const auto z = pixel(2, op.D), y = pixel(1, op.H), x = pixel(0, op.W);
  const auto weight = sigmoid(op.weights(n, p)) * op.weights(n, p);
  if (op.clip) {
    op.out += weight * op.voxels.sample(n, c, border(z), border(y), border(x));
  } else {
    op.out += weight * op.voxels.sample(n, c, z, y, x);
  }
}

}  // namespace OP_NAMESPACE
