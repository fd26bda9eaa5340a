#include "arguments.h"
#include "opsmith/custom/cuda.cuh"
#include "opsmith/custom/reduce.cuh"

namespace OP_NAMESPACE {

template <class T>
__global__ void count_kernel(const Forward<T> op) {
  for (Index i : grid_stride(op.N)) {
    atomic_add(op.sums(op.bins(i)), op.values(i));
    atomic_add(op.narrow(op.bins(i)), 1);
    atomic_add(op.wide(op.bins(i)), -(Index{1} << 33));
  }
}

template <class T>
__global__ void peak_kernel(const Forward<T> op) {
  Acc<T> peak = 0;
  for (Index i : grid_stride(op.N)) peak = max(peak, Acc<T>(op.values(i)));
  peak = warp_sum(warp_max(peak)) / 32;
  if (threadIdx.x == 31) op.peak() = peak;
}

template <class T>
void forward(const Forward<T>& op) {
  nondeterministic();
  launch(count_kernel<T>, op.N, op);
  peak_kernel<<<1, 32, 0, stream()>>>(op);
  check_launch();
}

}  // namespace OP_NAMESPACE
