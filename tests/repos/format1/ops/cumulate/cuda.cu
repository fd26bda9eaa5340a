// Opsmith format 1
#include "kernel.h"
#include "opsmith/custom/cuda.cuh"

namespace OP_NAMESPACE {

template <class T>
__global__ void scan_kernel(View<const T, 2> from, View<T, 2> to, bool backwards) {
  for (Index n : grid_stride(from.size(0))) scan(from, to, n, backwards);
}

template <class T>
void forward(const Forward<T>& op) {
  launch(scan_kernel<T>, op.N, op.x, op.out, false);
}

template <class T>
void backward(const Backward<T>& op) {
  launch(scan_kernel<T>, op.N, op.grad_out, op.grad_x, true);
}

}  // namespace OP_NAMESPACE
