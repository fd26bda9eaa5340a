// Launching a kernel for the call in progress.
#pragma once

#include "opsmith/core/check.h"
#include "opsmith/core/context.h"
#include "opsmith/core/occupancy.h"

namespace opsmith {

// Torch's current stream. The call's device is already the current one.
inline cudaStream_t stream() {
  return static_cast<cudaStream_t>(detail::launch_in_progress().stream);
}

// Raises if a launch of your own, with <<<>>>, failed.
inline void check_launch() { detail::check_launch(detail::launch_in_progress().host); }

namespace detail {

// A block gets more than 48 KiB, counting its static shared memory, only by asking.
template <class Kernel>
void allow_shared_memory(Kernel* kernel, std::size_t bytes) {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, kernel);
  opsmith::check_launch();
  if (bytes <= static_cast<std::size_t>(attributes.maxDynamicSharedSizeBytes)) return;
  const auto limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
  if (cudaFuncSetAttribute(kernel, limit, std::min<std::size_t>(bytes, INT32_MAX)) == cudaSuccess)
    return;
  cudaGetLastError();
  fail("a block asks for " + std::to_string(attributes.sharedSizeBytes + bytes) +
       " bytes of shared memory, more than this GPU has");
}

}  // namespace detail

struct Blocks {
  dim3 grid;
  dim3 threads;
  std::size_t shared_bytes = 0;
};

// Launches a kernel on the current stream, and checks the launch. An empty grid is no error.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Blocks& blocks, const Arguments&... arguments) {
  if (blocks.grid.x == 0 || blocks.grid.y == 0 || blocks.grid.z == 0) return;
  if (blocks.shared_bytes > 0) detail::allow_shared_memory(kernel, blocks.shared_bytes);
  kernel<<<blocks.grid, blocks.threads, blocks.shared_bytes, stream()>>>(arguments...);
  check_launch();
}

// Launches a kernel that loops over grid_stride(count).
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), Index count, const Arguments&... arguments) {
  // Once the GPU is full, each thread takes several, since starting one costs more than most do.
  const Index each = std::clamp<Index>(count >> 20, 1, 8);
  const Index blocks = std::min<Index>(cdiv(count, detail::kBlockThreads * each), 1 << 20);
  launch(kernel, Blocks{static_cast<unsigned>(blocks), detail::kBlockThreads}, arguments...);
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

}  // namespace opsmith
