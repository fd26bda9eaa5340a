#include "opsmith/core/check.h"
#include "opsmith/core/finish.h"
#include "opsmith/core/occupancy.h"
#include "opsmith/core/overflow.cuh"
#include "opsmith/core/reduce.cuh"
#include "opsmith/core/running_sum.h"
#include "opsmith/core/storage.h"

namespace opsmith::detail {
namespace {

constexpr int kMaxThreads = 1024;
// A large result needs this many loads in flight for each thread, to reach the memory's speed.
constexpr int kWide = 4;

struct Batch {
  static constexpr int kMost = 4;
  PartialSums sums[kMost];
};

// A thread takes `Each` elements, and the threads along y share the parts.
template <class F, int Each>
__global__ void __launch_bounds__(kMaxThreads) finish_kernel(const __grid_constant__ Batch batch) {
  const PartialSums& sums = batch.sums[blockIdx.y];
  const F* __restrict__ parts = static_cast<const F*>(sums.parts);
  const Index first = Index{blockIdx.x} * blockDim.x * Each + threadIdx.x;
  RunningSum<F> totals[Each];
#pragma unroll(8 / Each)
  for (Index part = threadIdx.y; part < sums.count; part += blockDim.y) {
    OP_UNROLL
    for (int i = 0; i < Each; ++i)
      totals[i].add(parts[part * sums.stride + min(first + i * blockDim.x, sums.numel - 1)]);
  }
  OP_UNROLL
  for (int i = 0; i < Each; ++i) {
    F total = totals[i].value();
    if constexpr (Each == 1) {
      __shared__ F shared[kMaxThreads];
      F* own = shared + threadIdx.y * blockDim.x + threadIdx.x;
      *own = total;
      reduce_threads(threadIdx.y, blockDim.y, [&](unsigned by) { *own += own[by * blockDim.x]; });
      total = *own;
    }
    const Index element = first + i * blockDim.x;
    if (threadIdx.y > 0 || element >= sums.numel) return;
    const auto store = [&]<class T>(T) { static_cast<T*>(sums.result)[element] = T(total); };
    sums.dtype == DType::float64 ? store(double{}) : with_storage<float>(sums.dtype, store);
  }
}

template <class F>
void launch_finish(const Batch& batch, unsigned count, cudaStream_t stream) {
  const PartialSums& sums = batch.sums[0];
  if (sums.numel >= kThreadsToFill) {
    const auto blocks = static_cast<unsigned>(cdiv(sums.numel, kWide * kBlockThreads));
    finish_kernel<F, kWide><<<dim3(blocks, count), kBlockThreads, 0, stream>>>(batch);
    return;
  }
  dim3 threads(sums.count > 4 ? kMaxThreads : kBlockThreads, 1);
  // Each thread has eight loads in flight, unless so few leave most of the GPU idle.
  const Index each = sums.numel * sums.count * count > 2 * kThreadsToFill ? 8 : 4;
  while (threads.y * each < sums.count && threads.x > (sums.numel < 8 ? 1 : 8))
    threads = dim3(threads.x / 2, threads.y * 2);
  const auto blocks = static_cast<unsigned>(cdiv(sums.numel, threads.x));
  finish_kernel<F, 1><<<dim3(blocks, count), threads, 0, stream>>>(batch);
}

template <class F>
__global__ void restore_kernel(const OverflowTable table) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > table.mask) return;
  const OverflowTable::Entry entry = table.entries[i];
  if (F* element = reinterpret_cast<F*>(entry.address))
    *element = F(entry.high + (entry.low + *element));
}

}  // namespace

void OverflowTable::restore(const Launch& launch) const {
  const auto kernel =
      launch.dtype == DType::float64 ? restore_kernel<double> : restore_kernel<float>;
  const auto blocks = static_cast<unsigned>(cdiv(Index{mask} + 1, kBlockThreads));
  kernel<<<blocks, kBlockThreads, 0, static_cast<cudaStream_t>(launch.stream)>>>(*this);
  check_launch(launch.host);
}

void finish(std::span<const PartialSums> all, const Launch& launch) {
  const auto stream = static_cast<cudaStream_t>(launch.stream);
  while (!all.empty()) {
    const auto is_like_first = [&](const PartialSums& sums) {
      return sums.are_doubles == all[0].are_doubles && sums.count == all[0].count &&
             sums.numel == all[0].numel;
    };
    Batch batch{};
    unsigned count = 0;
    for (; count < Batch::kMost && count < all.size() && is_like_first(all[count]); ++count)
      batch.sums[count] = all[count];
    (all[0].are_doubles ? launch_finish<double> : launch_finish<float>)(batch, count, stream);
    check_launch(launch.host);
    all = all.subspan(count);
  }
}

}  // namespace opsmith::detail
