// Helpers for hand-written CUDA kernels. Block and warp reductions are in reduce.cuh.
#pragma once

#include "opsmith/cuda/check.h"
#include "opsmith/custom/run.h"

namespace opsmith {

// Torch's current stream. The call's device is already the current one.
inline cudaStream_t stream() {
  return static_cast<cudaStream_t>(detail::launch_in_progress().stream);
}

// Raises if a launch of your own, with <<<>>>, failed.
inline void check_launch() { detail::check_launch(detail::launch_in_progress().host); }

struct Blocks {
  dim3 grid;
  dim3 threads;
  std::size_t shared_bytes = 0;
};

// Launches a kernel on the current stream, and checks the launch. An empty grid is no error.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Blocks& blocks, const Arguments&... arguments) {
  if (blocks.grid.x == 0 || blocks.grid.y == 0 || blocks.grid.z == 0) return;
  if (blocks.shared_bytes > 48 * 1024) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         static_cast<int>(blocks.shared_bytes));
  }
  kernel<<<blocks.grid, blocks.threads, blocks.shared_bytes, stream()>>>(arguments...);
  check_launch();
}

// Launches a kernel that loops over grid_stride(count).
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), Index count, const Arguments&... arguments) {
  // Once the GPU is full, each thread takes several, since starting one costs more than most do.
  const Index each = std::clamp<Index>(count >> 20, 1, 8);
  const auto blocks = static_cast<unsigned>(std::min<Index>(cdiv(count, 256 * each), 1 << 20));
  launch(kernel, Blocks{blocks, 256}, arguments...);
}

// This thread's share of 0 up to `count`: for (Index i : grid_stride(count)).
class grid_stride {
 public:
  __device__ explicit grid_stride(Index count)
      : i_(Index{blockIdx.x} * blockDim.x + threadIdx.x), count_(count) {}
  __device__ grid_stride begin() const { return *this; }
  __device__ Index end() const { return count_; }
  __device__ bool operator!=(Index end) const { return i_ < end; }
  __device__ Index operator*() const { return i_; }
  __device__ void operator++() { i_ += Index{gridDim.x} * blockDim.x; }

 private:
  Index i_;
  Index count_;
};

// target += value, for any dtype but bool. Long sums of 16-bit values belong in scratch<Acc<T>>.
template <class T, class U>
__device__ void atomic_add(T& target, U value) {
  if constexpr (std::is_same_v<T, Index>) {
    atomicAdd(reinterpret_cast<unsigned long long*>(&target),
              static_cast<unsigned long long>(Index(value)));
  } else {
    atomicAdd(&target, static_cast<T>(value));
  }
}

}  // namespace opsmith
