#include "kernel.h"
#include "opsmith/custom/cuda.cuh"
#include "opsmith/custom/reduce.cuh"

namespace OP_NAMESPACE {

constexpr int kThreads = 50;  // not whole warps

// Neither kind of shared memory passes 48 KiB alone, but together they do.
template <class T>
__global__ void stage(const Forward<T> op) {
  __shared__ volatile float fixed[10000];
  extern __shared__ volatile float dynamic[];
  const float ones = block_sum<kThreads>(1.0f);
  for (Index n : grid_stride(op.N)) {
    fixed[threadIdx.x * 200] = activation(op.x(n));
    dynamic[threadIdx.x] = fixed[threadIdx.x * 200];
    op.out(n) = dynamic[threadIdx.x] * (ones / kThreads);
  }
}

template <class T>
void forward(const Forward<T>& op) {
  launch(stage<T>, Blocks{64, kThreads, std::size_t(op.shared_bytes)}, op);
}

}  // namespace OP_NAMESPACE
