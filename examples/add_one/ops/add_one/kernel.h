// The work on one element, which the CPU loops and the CUDA kernels share.
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Results start as zeros. These kernels write every element, so they can skip that.
constexpr bool kZeroOutputs = false;
constexpr bool kZeroGradients = false;

template <class T>
OP_FN void forward_element(const Forward<T>& op, Index i) {
  const auto [n, c, h, w] = op.out.coordinates(i);
  // Acc<T> is float for the 16-bit dtypes, which have little arithmetic of their own.
  op.out(n, c, h, w) = Acc<T>(op.input(n, c, h, w)) + 1;
}

template <class T>
OP_FN void backward_element(const Backward<T>& op, Index i) {
  const auto [n, c, h, w] = op.grad_input.coordinates(i);
  // Not grad_out.data[i]: the gradient of sum() is one element, with every stride 0.
  op.grad_input(n, c, h, w) = op.grad_out(n, c, h, w);
}

}  // namespace OP_NAMESPACE
