// Division by a multiplication and a shift, for numerators with the top bit clear.
#pragma once

#include <bit>

#include "opsmith/base.h"

namespace opsmith::detail {

template <class I>
struct Divider {
  I divisor;
  I multiplier;
  int shift;
};

template <class I>
Divider<I> make_divider(Index number) {
  const auto divisor = static_cast<std::uint64_t>(number);
  const int shift = std::bit_width(divisor - 1);
  // The multiplier is 2^bits * (2^shift - divisor) / divisor + 1.
  std::uint64_t rest = (std::uint64_t{1} << shift) - divisor;
  I quotient = 0;
  if constexpr (sizeof(I) == 4) {
    quotient = static_cast<I>((rest << 32) / divisor);
  } else {
    // Long division, because MSVC has no 128-bit integer.
    for (int bit = 0; bit < 64; ++bit) {
      rest <<= 1;
      quotient = quotient << 1 | (rest >= divisor);
      if (rest >= divisor) rest -= divisor;
    }
  }
  return {static_cast<I>(divisor), quotient + 1, shift};
}

#if defined(__CUDACC__)
// Returns number % divisor, and leaves the quotient in `number`.
template <class I>
__device__ __forceinline__ I take_remainder(I& number, const Divider<I>& divider) {
  const I whole = number;
  if constexpr (sizeof(I) == 4) {
    number = (__umulhi(whole, divider.multiplier) + whole) >> divider.shift;
  } else {
    number = (__umul64hi(whole, divider.multiplier) + whole) >> divider.shift;
  }
  return whole - number * divider.divisor;
}
#endif

}  // namespace opsmith::detail
