// Affine InstanceNorm3d and then LeakyReLU, which follow each convolution in nnU-Net.
// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

template <class Real>
OP_FN void forward(Op<Real>& op) {
  const Real centred = op.x - op.mean(op.x);
  const Real y = centred * rsqrt(op.mean(square(centred)) + op.eps) * op.weight + op.bias;
  op.out = where(y > 0, y, y * op.negative_slope);
}

}  // namespace OP_NAMESPACE
