// RoIAlign (torchvision, Detectron2), with aligned=True and a fixed sampling ratio.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index k, Index c, Index p, Index q) {
  Index n = Index(detach(op.rois(k, 0)));
  auto left = op.rois(k, 1) * op.spatial_scale - 0.5;
  auto top = op.rois(k, 2) * op.spatial_scale - 0.5;
  auto bin_w = (op.rois(k, 3) - op.rois(k, 1)) * op.spatial_scale / op.Q;
  auto bin_h = (op.rois(k, 4) - op.rois(k, 2)) * op.spatial_scale / op.P;
  Index ratio = op.sampling_ratio;
  for (Index i = 0; i < ratio; ++i) {
    for (Index j = 0; j < ratio; ++j) {
      auto y = top + bin_h * (p + (op.real(i) + 0.5) / ratio);
      auto x = left + bin_w * (q + (op.real(j) + 0.5) / ratio);
      if (y < -1 || y > op.H || x < -1 || x > op.W) continue;
      op.out += op.input.sample(n, c, border(y), border(x)) / (ratio * ratio);
    }
  }
}

}  // namespace OP_NAMESPACE
