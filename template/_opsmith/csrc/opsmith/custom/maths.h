// The maths functions that C lacks, for hand-written kernels. They compute 16-bit values in float.
//
// A name that C has, such as `round`, keeps C's meaning there. A function of the user's with one of
// these names is chosen first, even at global scope: these stand there too, are templates, and take
// their arguments through a conversion.
#pragma once

#include <cmath>
#include <concepts>

#include "opsmith/autodiff/functions.h"
#include "opsmith/core/storage.h"

namespace opsmith::detail {

template <class T>
concept NotDouble = std::is_constructible_v<float, T> && !std::is_same_v<T, double>;

struct AsFloat {
  float value;
  template <NotDouble T>
  OP_FN AsFloat(T number) : value(float(number)) {}
};

struct AsDouble {
  double value;
  template <std::same_as<double> T>
  OP_FN AsDouble(T number) : value(number) {}
};

struct AsEither {
  double value;
  OP_FN AsEither(double number) : value(number) {}
  template <NotDouble T>
  OP_FN AsEither(T number) : value(float(number)) {}
};

}  // namespace opsmith::detail

// A call is in double if any argument is, so there is one overload for each place of the first.
#define OPSMITH_ONE(name, function, A)          \
  template <class = void>                       \
  OP_FN auto name(::opsmith::detail::As##A a) { \
    return function(a.value);                   \
  }
#define OPSMITH_TWO(name, function, A, B)                                   \
  template <class = void>                                                   \
  OP_FN auto name(::opsmith::detail::As##A a, ::opsmith::detail::As##B b) { \
    return function(a.value, b.value);                                      \
  }
#define OPSMITH_THREE(name, A, B, C)                                      \
  template <class = void>                                                 \
  OP_FN auto name(::opsmith::detail::As##A a, ::opsmith::detail::As##B b, \
                  ::opsmith::detail::As##C c) {                           \
    return ::opsmith::autodiff::name(a.value, b.value, c.value);          \
  }
#define OPSMITH_WHOLE(name)                 \
  template <std::integral... T>             \
    requires(sizeof...(T) > 1)              \
  OP_FN auto name(T... x) {                 \
    return ::opsmith::autodiff::name(x...); \
  }

// clang-format off
#define OPSMITH_OF_1(name) \
  OPSMITH_ONE(name, ::opsmith::autodiff::name, Float) OPSMITH_ONE(name, ::opsmith::autodiff::name, Double)
#define OPSMITH_AS_2(name, function) \
  OPSMITH_TWO(name, function, Float, Float) OPSMITH_TWO(name, function, Double, Either) \
  OPSMITH_TWO(name, function, Float, Double)
#define OPSMITH_OF_2(name) OPSMITH_AS_2(name, ::opsmith::autodiff::name)
#define OPSMITH_OF_3(name) \
  OPSMITH_THREE(name, Float, Float, Float) OPSMITH_THREE(name, Double, Either, Either) \
  OPSMITH_THREE(name, Float, Double, Either) OPSMITH_THREE(name, Float, Float, Double)

OPSMITH_OF_1(square) OPSMITH_OF_1(reciprocal) OPSMITH_OF_1(frac) OPSMITH_OF_1(sign)
OPSMITH_OF_1(relu) OPSMITH_OF_1(leaky_relu) OPSMITH_OF_1(elu) OPSMITH_OF_1(sigmoid)
OPSMITH_OF_1(logsigmoid) OPSMITH_OF_1(softplus) OPSMITH_OF_1(silu) OPSMITH_OF_1(gelu)
OPSMITH_OF_1(gelu_tanh) OPSMITH_OF_1(mish)
OPSMITH_OF_2(leaky_relu) OPSMITH_OF_2(elu) OPSMITH_OF_2(logaddexp) OPSMITH_OF_2(maximum)
OPSMITH_OF_2(minimum)
OPSMITH_OF_3(clamp) OPSMITH_WHOLE(clamp) OPSMITH_OF_3(lerp)

// CUDA has these already. Its max and min drop a NaN, so these do too.
#if !defined(__CUDACC__)
OPSMITH_OF_1(rsqrt)
OPSMITH_AS_2(max, std::fmax) OPSMITH_WHOLE(max) OPSMITH_AS_2(min, std::fmin) OPSMITH_WHOLE(min)
#endif
    // clang-format on

    template <class A, class B>
    OP_FN auto where(bool condition, A a, B b) {
  return condition ? a : b;
}

using opsmith::autodiff::kInfinity;
using opsmith::autodiff::kPi;
