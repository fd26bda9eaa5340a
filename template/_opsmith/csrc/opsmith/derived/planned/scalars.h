// The operations of planned kernels, on single numbers. lanes.h has them for the CPU's vectors.
#pragma once

#include "opsmith/autodiff/functions.h"
#include "opsmith/derived/planned/call.h"

namespace opsmith::detail::planned {

using autodiff::Builtin;
using autodiff::Plain;

OP_FN bool truth(bool condition) { return condition; }
OP_FN bool opposite(bool condition) { return !condition; }
OP_FN bool any(bool condition) { return condition; }

template <Builtin T>
OP_FN T select(bool condition, T a, T b) {
  return condition ? a : b;
}

template <class To, Builtin From>
OP_FN To as(From value) {
  return static_cast<To>(value);
}

template <Builtin T>
OP_FN T lesser(T a, T b) {
  return a < b ? a : b;
}

template <Builtin T>
OP_FN T greater(T a, T b) {
  return a > b ? a : b;
}

// The pixel at or before a coordinate, given its floor. One far outside, or NaN, gets -2.
template <Builtin I>
OP_FN I pixel(float below, I size) {
  return static_cast<I>((below >= -1) & (below < static_cast<float>(size)) ? below : -2);
}

// Division of a number that is not negative.
template <Builtin I>
OP_FN I divide(I number, I divisor) {
  using Unsigned = std::make_unsigned_t<I>;
  return Unsigned(number) / Unsigned(divisor);
}

OP_FN int divide(int number, const Divider32& divisor) {
  std::uint32_t whole = number;
  take_remainder(whole, divisor);
  return whole;
}

// Returns number % divisor, and leaves the quotient in `number`.
OP_FN int take(int& number, int divisor) {
  const int whole = number;
  return whole - (number = divide(number, divisor)) * divisor;
}

OP_FN int take(int& number, const Divider32& divisor) {
  const int whole = number;
  return whole - (number = divide(number, divisor)) * int(divisor.divisor);
}

// Planned code may divide under a guard that is false.
template <Builtin I>
OP_FN I safe_quotient(I a, I b) {
  return b == -1 ? -a : a / (b == 0 ? 1 : b);
}

template <class Function, Builtin... T>
OP_FN auto apply(Function function, T... arguments) {
  return function(arguments...);
}

// Each maths function as a type.
namespace fn {

#define OPSMITH_FUNCTION(name, function)  \
  struct name {                           \
    template <class... X>                 \
    static OP_FN auto of(X... x) {        \
      return autodiff::function(x...);    \
    }                                     \
    template <class... F>                 \
    OP_FN auto operator()(F... x) const { \
      return of(Plain<F>(x)...).raw;      \
    }                                     \
  };
OPSMITH_FUNCTION(divide, internal::divide)

}  // namespace fn

// A function's derivative by argument I, from the one table in autodiff/functions.h.
template <class Function, int I, class... F, int... Position>
OP_FN auto derivative(std::integer_sequence<int, Position...>, F... x) {
  const auto argument = []<int Own, class T>(Slot<Own>, T value) {
    if constexpr (Own == I) {
      autodiff::Dual<Plain<T>, 1> moving(value);
      moving.tangents[0] = 1;
      return moving;
    } else {
      return Plain<T>(value);
    }
  };
  return Function::of(argument(Slot<Position>{}, x)...).tangents[0];
}

template <class Function, int I>
struct SlopeOf {
  template <class... F>
  OP_FN auto operator()(F... x) const {
    return derivative<Function, I>(std::make_integer_sequence<int, sizeof...(F)>{}, x...).value.raw;
  }
};

template <class Function, int I>
struct HasSlopeOf {
  template <class... F>
  OP_FN bool operator()(F... x) const {
    return derivative<Function, I>(std::make_integer_sequence<int, sizeof...(F)>{}, x...).live;
  }
};

template <class I>
struct Truncated {
  template <class F>
  OP_FN Index operator()(F x) const {
    return static_cast<I>(Plain<F>(x));
  }
};

}  // namespace opsmith::detail::planned
