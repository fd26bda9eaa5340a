#include "kernel.h"
#include "opsmith/custom/cuda.cuh"

namespace OP_NAMESPACE {

template <class T>
__global__ void forward_rows(const Forward<T> op) {
  for (Index row : grid_stride(op.batch)) forward_row(op, row);
}

template <class T>
__global__ void backward_rows(const Backward<T> op) {
  for (Index row : grid_stride(op.batch)) backward_row(op, row);
}

template <class T>
__global__ void backward_columns(const Backward<T> op) {
  for (Index c : grid_stride(op.C)) backward_column(op, c);
}

template <class T>
void forward(const Forward<T>& op) {
  launch(forward_rows<T>, op.batch, op);
}

template <class T>
void backward(const Backward<T>& op) {
  launch(backward_rows<T>, op.batch, op);
  if (op.grad_weight) launch(backward_columns<T>, op.C, op);
}

}  // namespace OP_NAMESPACE
