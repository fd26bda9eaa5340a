// The maths functions that C lacks, for hand-written kernels. They compute 16-bit values in float.
//
// A name that C has, such as `round`, keeps C's meaning there. These stand in the global namespace
// and take any arguments, so that a function of the user's with the same name is chosen first.
#pragma once

#include "opsmith/autodiff/functions.h"
#include "opsmith/core/storage.h"

namespace opsmith::detail {

template <class T>
OP_FN auto widened(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return float(value);
  }
}

}  // namespace opsmith::detail

#define OPSMITH_EXPORT(name, function)                 \
  template <class... T>                                \
    requires(std::is_constructible_v<float, T> && ...) \
  OP_FN auto name(T... x) {                            \
    return function(::opsmith::detail::widened(x)...); \
  }
#define OPSMITH_MATHS(name) OPSMITH_EXPORT(name, ::opsmith::autodiff::name)

// clang-format off
OPSMITH_MATHS(square) OPSMITH_MATHS(reciprocal) OPSMITH_MATHS(logaddexp) OPSMITH_MATHS(frac)
OPSMITH_MATHS(sign) OPSMITH_MATHS(where) OPSMITH_MATHS(maximum) OPSMITH_MATHS(minimum)
OPSMITH_MATHS(clamp) OPSMITH_MATHS(lerp) OPSMITH_MATHS(relu) OPSMITH_MATHS(leaky_relu)
OPSMITH_MATHS(elu) OPSMITH_MATHS(sigmoid) OPSMITH_MATHS(logsigmoid) OPSMITH_MATHS(softplus)
OPSMITH_MATHS(silu) OPSMITH_MATHS(gelu) OPSMITH_MATHS(gelu_tanh) OPSMITH_MATHS(mish)
    // clang-format on

    using opsmith::autodiff::kInfinity;
using opsmith::autodiff::kPi;

// CUDA has these already. Its max and min drop a NaN, so these do too.
#if !defined(__CUDACC__)
OPSMITH_MATHS(rsqrt)
OPSMITH_EXPORT(max, [](auto a, auto b) { return a > b || b != b ? a : b; })
OPSMITH_EXPORT(min, [](auto a, auto b) { return a < b || b != b ? a : b; })
#endif

#undef OPSMITH_MATHS
#undef OPSMITH_EXPORT
