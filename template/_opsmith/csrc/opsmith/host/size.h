// A whole number with Python's arithmetic, for the expressions in answers.yml.
#pragma once

#include <cmath>
#include <compare>
#include <stdexcept>

#include "opsmith/base.h"

namespace opsmith::detail {

class Size {
 public:
  explicit Size(Index value) : value_(value) {}
  Index value() const { return value_; }

  friend auto operator<=>(Size, Size) = default;
  friend Size operator-(Size a) { return Size(0) - a; }
  friend Size operator+(Size a, Size b) {
    check_range(a.approximate() + b.approximate());
    return Size(a.value_ + b.value_);
  }
  friend Size operator-(Size a, Size b) {
    check_range(a.approximate() - b.approximate());
    return Size(a.value_ - b.value_);
  }
  friend Size operator*(Size a, Size b) {
    check_range(a.approximate() * b.approximate());
    return Size(a.value_ * b.value_);
  }
  // Python's //, which rounds down.
  friend Size operator/(Size a, Size b) {
    if (b.value_ == 0) throw std::domain_error("divides by zero");
    check_range(a.approximate());
    const bool rounds_up = a.value_ % b.value_ != 0 && (a.value_ < 0) != (b.value_ < 0);
    return Size(a.value_ / b.value_ - rounds_up);
  }
  friend Size operator%(Size a, Size b) { return a - a / b * b; }

  static Size min(Size a, Size b) { return a < b ? a : b; }
  static Size max(Size a, Size b) { return a < b ? b : a; }
  static Size cdiv(Size a, Size b) { return -(-a / b); }

 private:
  double approximate() const { return static_cast<double>(value_); }
  static void check_range(double result) {
    if (std::fabs(result) > 9e18) throw std::domain_error("overflows 64 bits");
  }

  Index value_;
};

}  // namespace opsmith::detail
