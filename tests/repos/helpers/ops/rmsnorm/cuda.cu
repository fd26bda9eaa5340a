#include "arguments.h"
#include "opsmith/custom/cuda.cuh"
#include "opsmith/custom/reduce.cuh"

namespace OP_NAMESPACE {

constexpr int kThreads = 128;

template <class T>
__global__ void forward_kernel(const Forward<T> op) {
  const Index row = blockIdx.x;
  Acc<T> peak = 1, squares = 0;
  for (Index c = threadIdx.x; c < op.C; c += kThreads) peak = max(peak, fabs(Acc<T>(op.x(row, c))));
  peak = block_max<kThreads>(peak);
  for (Index c = threadIdx.x; c < op.C; c += kThreads) {
    const Acc<T> x = Acc<T>(op.x(row, c)) / peak;
    squares += x * x;
  }
  const Acc<T> scale = rsqrt(block_sum<kThreads>(squares) / op.C * peak * peak + Acc<T>(op.eps));
  if (threadIdx.x == 0) op.scale(row) = scale;
  for (Index c = threadIdx.x; c < op.C; c += kThreads) op.out(row, c) = scale * Acc<T>(op.x(row, c)) * Acc<T>(op.weight(c));
}

template <class T>
void forward(const Forward<T>& op) {
  launch(forward_kernel<T>, Blocks{unsigned(op.batch), kThreads}, op);
}

}  // namespace OP_NAMESPACE
