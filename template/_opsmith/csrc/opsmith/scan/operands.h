// The numbers that meet a vector in a step, such as dt in exp(dt * A).
//
// The step's function runs for each component, and each run would compute them anew. nvcc does not
// see that they are the same if a branch leads to them, as one does inside log1p. So the first run
// notes them, in the order that they are met, and the others take those. The compiler then drops
// the code that the others no longer use. No result changes.
#pragma once

#include "opsmith/autodiff/number.h"

namespace opsmith::autodiff {

template <class Real>
struct SharedOperands {
  static constexpr int kMost = 8;  // further ones are computed in each run

  Several<Real, kMost> numbers;
  int met = 0;
  bool is_noted = false;
  // So many values are known from runs on other numbers. Their slopes are not.
  int known_values = 0;

  template <Numeric X>
  OP_FN X share(X x) {
    if constexpr (Number<X>) {
      // No index varies, so the array stays in registers even if a branch makes `met` vary.
      detail::static_for<kMost>([&](auto i) {
        if (i != met) return;
        if (is_noted || i < known_values) value_of(x) = value_of(numbers[i]);
        if (!is_noted) numbers[i] = x;
        if constexpr (std::is_same_v<X, Real>) x = numbers[i];
      });
      ++met;
    }
    return x;
  }

 private:
  template <class X>
  static OP_FN auto& value_of(X& x) {
    if constexpr (Constant<X>) {
      return x;
    } else {
      return value_of(x.value);
    }
  }
};

}  // namespace opsmith::autodiff
