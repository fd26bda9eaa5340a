// The two reductions that all others are made of: over lanes of a warp, and over a block's threads.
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
