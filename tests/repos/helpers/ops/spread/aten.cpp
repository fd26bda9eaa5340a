#include <ATen/TensorOperators.h>

#include "aten_arguments.h"

namespace OP_NAMESPACE {

void forward(AtenForward& op) {
  op.mean = op.x0.mean(1);
  launch_kernels(op);
}

void backward(AtenBackward& op) {
  const at::Tensor pulled = 2 * op.grad_out * (op.x0 - op.mean.unsqueeze(1));
  op.grad_x0 = pulled - pulled.mean(1, /*keepdim=*/true);
}

}  // namespace OP_NAMESPACE
