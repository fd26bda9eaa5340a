#include "kernel.h"
#include "opsmith/custom/cuda.cuh"

namespace OP_NAMESPACE {

template <class T>
__global__ void scale_kernel(const T* from, T* to, T factor, Index count) {
  for (Index n : grid_stride(count)) to[n] = from[n] * factor;
}

template <class T>
bool fast_forward(const Forward<T>& op) {
  if (!suits_fast_path(op, op.x.stride(0))) return false;
  launch(scale_kernel<T>, op.N, op.x.data, op.out.data, op.factor, op.N);
  return true;
}

template <class T>
bool fast_backward(const Backward<T>& op) {
  if (!suits_fast_path(op, op.grad_out.stride(0))) return false;
  launch(scale_kernel<T>, op.N, op.grad_out.data, op.grad_x.data, op.factor, op.N);
  return true;
}

}  // namespace OP_NAMESPACE
