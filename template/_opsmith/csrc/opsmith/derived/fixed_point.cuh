// Atomic sums whose bits do not depend on the order of the adds.
//
// Integer addition is associative, so each term is rounded to a fixed-point integer. One scale for
// a whole tensor would let a huge term wipe out the other elements, so each element has its own,
// and the kernel runs twice. The first launch finds the exponent of each element's largest term.
// The second scales each term by that, cuts it into digits, and adds each digit to a 64-bit word.
//
// With digits of 31 bits, and the terms 6 and 0.1:
//
//   first launch     both are below 2^3, so the unit is 2^(3 - 31)
//   second launch    the word gets 1610612736 and 26843546
//   finish           1637456282 * 2^-28 = 6.1
//
// The rest of a word is headroom, here for 2^32 terms.
#pragma once

#include <limits>

#include "opsmith/core/reduce.cuh"

namespace opsmith::detail::derived {

template <class F>
struct FixedPointSums {
  using Word = unsigned long long;

  // An exponent is stored as a float stores it, with a bias. An element with no terms has 0.
  static constexpr int kBias = std::numeric_limits<F>::max_exponent - 1;
  static constexpr int kInfinite = 2 * kBias + 1, kNan = kInfinite + 1;
  // The first word of an element with an infinite term holds only these flags.
  static constexpr Word kPlusInfinity = 1, kMinusInfinity = 2;

  int* exponents;  // one for each element
  Word* words;     // [digit][copy][place_of(element)]
  Index quarter;   // of a copy's length
  Index digit_stride;
  int digits;
  int digit_bits;

  // Where each lane adds to four elements in a row, this keeps the lanes' words side by side.
  __device__ __forceinline__ Index place_of(Index offset) const {
    return (offset & 3) * quarter + (offset >> 2);
  }

  // The first launch.
  __device__ __forceinline__ void find_scale(Index offset, F term, bool contended) const {
    int exponent = exponent_of(term);
    const auto larger = [](int a, int b) { return a > b ? a : b; };
    if (contended && !reduce_runs(exponents + offset, exponent, larger)) return;
    // Most terms are not the largest so far. A stale value from the cache only costs an atomic.
    if (exponent > 0 && exponent > __ldca(exponents + offset))
      atomicMax(exponents + offset, exponent);
  }

  // The second launch.
  __device__ __forceinline__ void add(Index offset, F term, bool contended) const {
    add(words + place_of(offset), term != 0 ? __ldg(exponents + offset) : 0, term, contended);
  }

  // Either launch, for four elements from a multiple of 4. One load gets all their exponents.
  __device__ __forceinline__ void take_four(bool is_first, Index offset,
                                            const F (&terms)[4]) const {
    const int4 loaded = __ldca(reinterpret_cast<const int4*>(exponents + offset));
    const int known[] = {loaded.x, loaded.y, loaded.z, loaded.w};
    OP_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (!is_first) {
        add(words + i * quarter + (offset >> 2), known[i], terms[i], false);
      } else if (exponent_of(terms[i]) > known[i]) {
        atomicMax(exponents + offset + i, exponent_of(terms[i]));
      }
    }
  }

  __device__ __forceinline__ void add(Word* word, int exponent, F term, bool contended) const {
    if (exponent == kInfinite && ::isinf(term))
      atomicOr(word, term > 0 ? kPlusInfinity : kMinusInfinity);
    F rest = exponent < kInfinite ? ldexp(term, -unit_of(exponent)) : 0;
    OP_NO_UNROLL
    for (int i = 0; i < digits; ++i, word += digit_stride) {
      const F rounded = rint(rest);
      rest = (rest - rounded) * F(1u << digit_bits);
      long long digit = static_cast<long long>(rounded);
      if ((!contended || reduce_runs(word, digit, Plus{})) && digit != 0)
        atomicAdd(word, static_cast<Word>(digit));
    }
  }

  // An element's sum over `copies` copies, `copy_stride` apart.
  __device__ __forceinline__ F total(Index offset, unsigned copies, Index copy_stride) const {
    const int exponent = exponents[offset];
    if (exponent == 0) return 0;
    offset = place_of(offset);
    if (exponent == kNan) return F(NAN);
    if (exponent == kInfinite) {
      Word signs = 0;
      for (unsigned copy = 0; copy < copies; ++copy) signs |= words[copy * copy_stride + offset];
      return F(signs == kPlusInfinity ? INFINITY : signs == kMinusInfinity ? -INFINITY : NAN);
    }
    double sum = 0;
    for (int i = digits - 1; i >= 0; --i) {
      // In halves, since the sum over the copies may not fit a word.
      long long high = 0, low = 0;
      for (unsigned copy = 0; copy < copies; ++copy) {
        const Word word = words[i * digit_stride + copy * copy_stride + offset];
        high += static_cast<long long>(word) >> 32;
        low += word & 0xffffffff;
      }
      sum = ldexp(sum, -digit_bits) + (double(high) * 0x1p32 + double(low));
    }
    return F(ldexp(sum, unit_of(exponent)));
  }

 private:
  static __device__ __forceinline__ int exponent_of(F term) {
    int stored;
    if constexpr (sizeof(F) == 4) {
      stored = __float_as_int(term) >> 23 & kInfinite;
    } else {
      stored = __double2hiint(term) >> 20 & kInfinite;
    }
    return term != term ? kNan : term == 0 ? 0 : stored == 0 ? 1 : stored;
  }

  // The power of two that 1 in the first word stands for.
  __device__ __forceinline__ int unit_of(int exponent) const {
    return exponent - kBias + 1 - digit_bits;
  }
};

}  // namespace opsmith::detail::derived
