// Reductions over a warp or a block. Every thread must call them, and every thread gets the result.
#pragma once

#include "opsmith/core/occupancy.h"
#include "opsmith/core/reduce.cuh"

namespace opsmith {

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
  return detail::reduce_lanes(value, combine, detail::kWarp - 1);
}

// For a one-dimensional block of exactly `Threads`. It may be called again at once.
template <int Threads, class T, class Combine>
__device__ T block_reduce(T value, Combine combine) {
  constexpr bool whole_warps = Threads % detail::kWarp == 0;
  constexpr int group = whole_warps ? detail::kWarp : 1;
  __shared__ alignas(T) char memory[Threads / group * sizeof(T)];  // T may have a constructor
  T* parts = reinterpret_cast<T*>(memory);
  if constexpr (whole_warps) value = warp_reduce(value, combine);
  __syncthreads();  // until the last call's result has been read
  if (threadIdx.x % group == 0) parts[threadIdx.x / group] = value;
  if constexpr (!whole_warps) {
    T* own = parts + threadIdx.x;
    detail::reduce_threads(threadIdx.x, Threads,
                           [&](unsigned by) { *own = combine(*own, own[by]); });
  }
  __syncthreads();
  value = parts[0];
  OP_UNROLL
  for (int warp = 1; whole_warps && warp < Threads / group; ++warp)
    value = combine(value, parts[warp]);
  return value;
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
