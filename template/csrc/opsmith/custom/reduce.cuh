// Reductions over a warp or a block. Every thread must call them, and every thread gets the result.
// They stand apart because CUB adds seconds to a build.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "opsmith/base.h"

namespace opsmith {

struct Plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

// Like torch.maximum, it keeps a NaN.
struct Larger {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a > b || a != a ? a : b;
  }
};

// `combine` is associative and commutative.
template <class T, class Combine>
__device__ T warp_reduce(T value, Combine combine) {
  OP_UNROLL
  for (int distance = 16; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

// For a one-dimensional block of exactly `Threads`. It may be called again at once.
template <int Threads, class T, class Combine>
__device__ T block_reduce(T value, Combine combine) {
  using Reduce = cub::BlockReduce<T, Threads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ T result;
  value = Reduce(storage).Reduce(value, combine);
  __syncthreads();  // until the last call's result has been read
  if (threadIdx.x == 0) result = value;
  __syncthreads();
  return result;
}

template <class T>
__device__ T warp_sum(T value) {
  return warp_reduce(value, Plus{});
}

template <class T>
__device__ T warp_max(T value) {
  return warp_reduce(value, Larger{});
}

template <int Threads, class T>
__device__ T block_sum(T value) {
  return block_reduce<Threads>(value, Plus{});
}

template <int Threads, class T>
__device__ T block_max(T value) {
  return block_reduce<Threads>(value, Larger{});
}

}  // namespace opsmith
