#include "kernel.h"
#include "opsmith/custom/cuda.cuh"

namespace OP_NAMESPACE {

template <class T>
__global__ void kernel(const Forward<T> op) {
  for (Index i : grid_stride(op.out.numel())) square_gap(op, i);
}

template <class T>
void forward(const Forward<T>& op) {
  launch(kernel<T>, op.out.numel(), op);
}

}  // namespace OP_NAMESPACE
