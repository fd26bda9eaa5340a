// The reductions that all others are made of: over lanes of a warp, and over a block's threads.
#pragma once

#include <cstring>

#include "opsmith/base.h"

namespace opsmith {

struct Plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

namespace detail {

// The value of the lane whose number differs from this one's by `bits`. T may be a struct.
template <class T>
__device__ __forceinline__ T shuffle_xor(unsigned members, T value, int bits) {
  unsigned words[cdiv(sizeof(T), 4)] = {};
  std::memcpy(words, &value, sizeof(T));
  OP_UNROLL
  for (unsigned& word : words) word = __shfl_xor_sync(members, word, bits);
  std::memcpy(&value, words, sizeof(T));
  return value;
}

// Combines the lanes whose numbers differ only in `bits`, and gives each of them the result.
// With bits = 3, lanes 0 to 3 form one group, 4 to 7 the next, and so on. All `members` call it.
template <class T, class Combine>
__device__ __forceinline__ T reduce_lanes(T value, Combine combine, unsigned bits,
                                          unsigned members = ~0u) {
  OP_UNROLL
  for (int distance = 16; distance > 0; distance /= 2) {
    if (distance & bits) value = combine(value, shuffle_xor(members, value, distance));
  }
  return value;
}

// The first half of a warp-aggregated atomic. Each run of neighbouring lanes with the same address
// combines its values in its first lane, which alone gets true. Any subset of a warp may call it.
//
//   address    a  a  a  b  a  a
//   value      1  2  3  4  5  6
//   after      6  .  .  4  11 .
template <class T, class Combine>
__device__ __forceinline__ bool reduce_runs(const void* address, T& value, Combine combine) {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  const unsigned active = __activemask();
  const auto own = reinterpret_cast<unsigned long long>(address);
  // Bit i says that lane i continues the run of lane i - 1.
  const unsigned continues =
      __ballot_sync(active, __shfl_up_sync(active, own, 1) == own) & active << 1;
  if (continues == 0) return true;
  const int after = __ffs(~(continues >> lane >> 1)) - 1;  // lanes of this run after this one
  OP_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    const T other = __shfl_down_sync(active, value, distance);
    if (distance <= after) value = combine(value, other);
  }
  return (continues >> lane & 1) == 0;
}

// Combines `count` values that lie in shared memory, one for each thread of a group, by halves.
// This thread is number `position` of its group, and take(distance) combines its value with that
// of the thread so much further on. Number 0 ends with the result. The whole block calls it.
template <class Take>
__device__ __forceinline__ void reduce_threads(unsigned position, unsigned count,
                                               const Take& take) {
  for (unsigned half = 1u << (32 - __clz(count - 1)) >> 1; half > 0; half /= 2) {
    __syncthreads();
    if (position < half && position + half < count) take(half);
  }
}

}  // namespace detail
}  // namespace opsmith
