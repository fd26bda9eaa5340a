// Slices a bilateral grid of affine colour maps and applies them: HDRNet's BilateralSliceApply.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index y, Index x) {
  const auto gz = op.guide(n, y, x) * op.D - 0.5;
  const auto gy = (op.real(y) + 0.5) * op.GH / op.H - 0.5;
  const auto gx = (op.real(x) + 0.5) * op.GW / op.W - 0.5;
  const Index row = c * (op.C + 1);
  for (Index k = 0; k < op.C; ++k) {
    op.out += op.grid.sample(n, row + k, border(gz), border(gy), border(gx)) * op.image(n, k, y, x);
  }
  op.out += op.grid.sample(n, row + op.C, border(gz), border(gy), border(gx));
}

}  // namespace OP_NAMESPACE
