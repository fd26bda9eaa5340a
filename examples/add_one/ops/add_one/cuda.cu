#include "kernel.h"
#include "opsmith/custom/cuda.cuh"

namespace OP_NAMESPACE {

template <class T>
__global__ void forward_kernel(const Forward<T> op) {
  // However many blocks there are, together they cover every element.
  for (Index i : grid_stride(op.out.numel())) forward_element(op, i);
}

template <class T>
__global__ void backward_kernel(const Backward<T> op) {
  for (Index i : grid_stride(op.grad_input.numel())) backward_element(op, i);
}

// launch() sizes the grid, uses torch's current stream and checks for errors.
template <class T>
void forward(const Forward<T>& op) {
  launch(forward_kernel<T>, op.out.numel(), op);
}

template <class T>
void backward(const Backward<T>& op) {
  launch(backward_kernel<T>, op.grad_input.numel(), op);
}

}  // namespace OP_NAMESPACE
