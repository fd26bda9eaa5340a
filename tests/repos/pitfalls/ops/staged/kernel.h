#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// C's round() goes away from zero, and must not give way to the one of derived kernels.
template <class T>
OP_FN Acc<T> activation(T x) {
  return silu(x) + max(rsqrt(square(Acc<T>(x)) + 1), Acc<T>(0)) + round(Acc<T>(0.5));
}

}  // namespace OP_NAMESPACE
