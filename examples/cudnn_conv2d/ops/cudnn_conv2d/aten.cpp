#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>

#include "aten_arguments.h"

namespace OP_NAMESPACE {

void forward(AtenForward& op) {
  op.out = at::convolution(op.input, op.weight, op.bias, ints(op.stride), ints(op.padding),
                           ints(op.dilation), /*transposed=*/false, /*output_padding=*/{0, 0},
                           op.groups);
}

void backward(AtenBackward& op) {
  std::tie(op.grad_input, op.grad_weight, op.grad_bias) = at::convolution_backward(
      op.grad_out, op.input, op.weight, /*bias_sizes=*/op.K, ints(op.stride), ints(op.padding),
      ints(op.dilation), /*transposed=*/false, /*output_padding=*/{0, 0}, op.groups,
      {op.needs_input, op.needs_weight, op.needs_bias});
}

}  // namespace OP_NAMESPACE
