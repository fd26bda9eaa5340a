// A sum whose error does not grow with its length.
//
// A plain float stops growing once a term is below its last digit: 10^7 terms of 0.1 come to
// 1,087,937. The CPU sums floats in a double, which costs it nothing. Doubles, and floats on a GPU,
// where doubles are slow, use Kahan's method: what one addition rounds off goes into the next.
#pragma once

#include "opsmith/base.h"

namespace opsmith::detail {

template <class F>
class RunningSum {
 public:
  OP_FN void add(F term) {
    const F corrected = term - excess_;
    const F sum = sum_ + corrected;
    excess_ = (sum - sum_) - corrected;
    sum_ = sum;
    plain_ += term;
  }

  // An infinite term makes the correction NaN. The plain sum then has the right result.
  OP_FN F value() const { return sum_ - sum_ == 0 ? sum_ : plain_; }

 private:
  F sum_ = 0, excess_ = 0, plain_ = 0;
};

#if !defined(__CUDACC__)
template <>
class RunningSum<float> {
 public:
  OP_FN void add(float term) { sum_ += term; }
  OP_FN float value() const { return static_cast<float>(sum_); }

 private:
  double sum_ = 0;
};
#endif

}  // namespace opsmith::detail
