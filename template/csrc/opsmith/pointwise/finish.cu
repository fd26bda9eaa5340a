// The last step of a summed gradient: adds up what the blocks of a walk left.
#include "opsmith/cuda/check.h"
#include "opsmith/dtypes.h"
#include "opsmith/pointwise/walk.h"

namespace opsmith::detail::pointwise {
namespace {

constexpr int kThreads = 1024;

// gradient[i] = the sum of partials[split][i]. blockDim.y, a power of two, shares the splits.
template <class F>
__global__ void __launch_bounds__(kThreads) sum_splits(const F* __restrict__ partials, Index splits,
                                                       Index numel, void* gradient, DType dtype) {
  __shared__ F sums[kThreads];
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  F sum = 0;
  if (i < numel) {
#pragma unroll 8
    for (Index split = threadIdx.y; split < splits; split += blockDim.y)
      sum += partials[split * numel + i];
  }
  F* own = sums + threadIdx.y * blockDim.x + threadIdx.x;
  *own = sum;
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.y < half) *own += own[half * blockDim.x];
  }
  if (threadIdx.y > 0 || i >= numel) return;
  with_storage<F>(dtype, [&]<class T>(T) { static_cast<T*>(gradient)[i] = static_cast<T>(*own); });
}

}  // namespace

void finish_sum(const PartialSum& sum, const Launch& launch) {
  const Operand& gradient = sum.gradient;
  dim3 threads(kThreads, 1);
  while (threads.y * 4 < sum.splits && threads.x > (gradient.numel < 8 ? 1 : 8)) {
    threads = dim3(threads.x / 2, threads.y * 2);
  }
  const auto run = [&](const auto* parts) {
    const auto blocks = static_cast<unsigned>(cdiv(gradient.numel, threads.x));
    sum_splits<<<blocks, threads, 0, static_cast<cudaStream_t>(launch.stream)>>>(
        parts, sum.splits, gradient.numel, gradient.data, gradient.dtype);
  };
  gradient.dtype == DType::float64 ? run(static_cast<const double*>(sum.parts))
                                   : run(static_cast<const float*>(sum.parts));
  check_launch(launch.host);
}

}  // namespace opsmith::detail::pointwise
