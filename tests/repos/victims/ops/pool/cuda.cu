#include "kernel.h"
#include "opsmith/custom/cuda.cuh"

namespace OP_NAMESPACE {

constexpr int kThreads = 256;

template <class T>
__global__ void out_kernel(const Forward<T> op) {
  const Index i = Index{blockIdx.x} * kThreads + threadIdx.x;
  if (i < op.out.numel()) compute_out(op, i);
}

template <class T>
__global__ void total_kernel(const Forward<T> op) {
  __shared__ Acc<T> parts[kThreads];
  parts[threadIdx.x] = partial_total(op, blockIdx.x, kThreads - 1 - threadIdx.x, kThreads);
  __syncthreads();
  if (threadIdx.x > 0) return;
  Acc<T> total = 0;
  for (int i = kThreads - 1; i >= 0; --i) total += parts[i];
  op.total.data[blockIdx.x] = total;
}

template <class T>
__global__ void grad_kernel(const Backward<T> op) {
  for (Index i : grid_stride(op.x.numel())) compute_grad(op, i);
}

template <class T>
void forward(const Forward<T>& op) {
  launch(out_kernel<T>, Blocks{unsigned(cdiv(op.out.numel(), kThreads)), kThreads}, op);
  total_kernel<<<op.N * op.C, kThreads, 0, stream()>>>(op);
  check_launch();
}

template <class T>
void backward(const Backward<T>& op) {
  launch(grad_kernel<T>, op.x.numel(), op);
}

}  // namespace OP_NAMESPACE
