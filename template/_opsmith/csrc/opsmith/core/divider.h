// Division by a multiplication and a shift, for numerators with the top bit clear.
#pragma once

#include <bit>

#include "opsmith/base.h"

namespace opsmith {
namespace detail {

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
  const unsigned __int128 rest = (std::uint64_t{1} << shift) - divisor;
  const auto quotient = static_cast<I>((rest << 8 * sizeof(I)) / divisor);
  return {static_cast<I>(divisor), quotient + 1, shift};
}

// Returns number % divisor, and leaves the quotient in `number`. The CPU has it for 32 bits only.
template <class I>
OP_FN I take_remainder(I& number, const Divider<I>& divider) {
  const I whole = number;
  I high = 0;
  if constexpr (sizeof(I) == 4) {
    high = static_cast<I>(std::uint64_t{whole} * divider.multiplier >> 32);
  } else {
#if defined(__CUDA_ARCH__)
    high = __umul64hi(whole, divider.multiplier);
#endif
  }
  number = (high + whole) >> divider.shift;
  return whole - number * divider.divisor;
}

}  // namespace detail

// A number from 1 to 2^31 - 1 that a kernel divides by. Make it on the host.
class Divisor {
 public:
  Divisor(Index number = 1) {
    if (number < 1 || number > INT32_MAX)
      throw detail::IndexError{"a Divisor is from 1 to 2^31 - 1, got " + std::to_string(number)};
    divider_ = detail::make_divider<std::uint32_t>(number);
  }

  // Returns number % this, and leaves the quotient in `number`, which must not be negative.
  OP_FN int take(int& number) const {
    std::uint32_t rest = number;
    const int remainder = detail::take_remainder(rest, divider_);
    number = rest;
    return remainder;
  }

 private:
  detail::Divider<std::uint32_t> divider_;
};

}  // namespace opsmith
