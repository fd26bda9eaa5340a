#pragma once

#include "arguments.h"

// Opsmith's function of this name gives 0 at 0.
OP_FN float sign(float x) { return x < 0 ? -1 : 1; }

namespace OP_NAMESPACE {

// C's round() goes away from zero, and must not give way to the one of derived kernels.
template <class T>
OP_FN Acc<T> activation(T x) {
  return silu(x) + max(rsqrt(square(Acc<T>(x)) + 1), Acc<T>(0)) + round(Acc<T>(0.5)) * sign(0.0) * clamp(Index{3}, 0, 1);
}

}  // namespace OP_NAMESPACE
