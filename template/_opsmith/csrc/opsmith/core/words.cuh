// Elements of any dtype, in the registers that a GPU thread loads them into and stores them from.
#pragma once

#include <cstring>

#include "opsmith/core/storage.h"
#include "opsmith/core/vector.h"

namespace opsmith::detail {

// Element i of those of type T that lie in `words`.
template <class Lane, class T, class Word>
__device__ __forceinline__ Lane unpacked(const Word* words, int i) {
  constexpr int kPerWord = sizeof(Word) / sizeof(T);
  const Word word = words[i / kPerWord];
  if constexpr (std::is_same_v<T, BFloat16>) {
    return __uint_as_float(i % 2 ? word & 0xffff0000u : word << 16);
  } else {
    // A copy from part of a word would make the compiler split every word over two registers.
    using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                    std::conditional_t<sizeof(T) == 1, std::uint8_t, Word>>;
    const auto bits = static_cast<Bits>(word >> i % kPerWord * sizeof(T) * 8);
    T value;
    std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return static_cast<Lane>(value);
  }
}

// The first N values, as T. One instruction rounds two floats, and is also the faster for one.
template <class T, int N, class Lane>
__device__ __forceinline__ Vector<T, N> packed(const Lane* values) {
  Vector<T, N> pack;
  OP_UNROLL
  for (int i = 0; i < N; i += sizeof(T) == 2 ? 2 : 1) {
    if constexpr (sizeof(T) == 2) {
      const float second = N > 1 ? values[i + 1] : 0;
      if constexpr (std::is_same_v<T, Half>) {
        const __half2 pair = __floats2half2_rn(values[i], second);
        if constexpr (N == 1) return {pair.x};
        reinterpret_cast<__half2&>(pack.values[i]) = pair;
      } else {
        const __nv_bfloat162 pair = __floats2bfloat162_rn(values[i], second);
        if constexpr (N == 1) return {pair.x};
        reinterpret_cast<__nv_bfloat162&>(pack.values[i]) = pair;
      }
    } else {
      pack.values[i] = static_cast<T>(values[i]);
    }
  }
  return pack;
}

// Writes a pack to global memory in one instruction, or in one for each 16 bytes.
template <class T, int N>
__device__ __forceinline__ void store_pack(void* target, const Vector<T, N>& pack) {
  using Words = std::conditional_t<sizeof(pack) == 16, uint4,
                                   std::conditional_t<sizeof(pack) == 8, uint2, Vector<T, N>>>;
  __builtin_assume(__isGlobal(target));
  *static_cast<Words*>(target) = reinterpret_cast<const Words&>(pack);
}

}  // namespace opsmith::detail
