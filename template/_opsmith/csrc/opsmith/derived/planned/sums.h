// What planned kernels sum with, on a GPU's numbers and a CPU's vectors alike.
// A device's header defines PLANNED_FN, Like and kLanesOf, and then includes this.
#pragma once

namespace opsmith::detail::planned {

// Division of any number by a positive one: rounded down, and rounded to zero.
template <class X, class Divisor>
PLANNED_FN X floor_divide(X number, const Divisor& divisor) {
  const X sign = number >> (8 * sizeof(number) / kLanesOf<X> - 1);
  return sign ^ divide(number ^ sign, divisor);
}

template <class X, class Divisor>
PLANNED_FN X quotient(X number, const Divisor& divisor) {
  const X sign = number >> (8 * sizeof(number) / kLanesOf<X> - 1);
  return (divide((number ^ sign) - sign, divisor) ^ sign) - sign;
}

// Keeps a long sum accurate. After every 128 terms the floats move to doubles, and start again
// from zero. The doubles are volatile so that they stay in memory, and cost a short sum nothing.
template <class F, int N>
class LongSums {
 public:
  // Says that each sum has just got up to so many terms.
  PLANNED_FN void count(F (&sums)[N], int terms) {
    if (__builtin_expect((terms_ += terms) < kTerms, true)) return;
    for (int i = 0; i < N; ++i) {
      totals_[i] = has_totals_ ? totals_[i] + as<double>(sums[i]) : as<double>(sums[i]);
      sums[i] = F{};
    }
    terms_ = 0, has_totals_ = true;
  }

  PLANNED_FN void finish(F (&sums)[N]) {
    if (!has_totals_) return;
    for (int i = 0; i < N; ++i) sums[i] = as<float>(totals_[i] + as<double>(sums[i]));
  }

  PLANNED_FN explicit LongSums(volatile Like<F, double>* totals) : totals_(totals) {}

 private:
  static constexpr int kTerms = 128;

  volatile Like<F, double>* totals_;
  int terms_ = 0;
  bool has_totals_ = false;
};

// The largest term so far, the lowest position at which it came, and how many came equal to it
// there. A NaN is larger than all else. A minimum is the maximum of the negated terms.
template <class F, class I>
struct Extreme {
  using Position = Like<F, I>;

  F value;
  Position position;
  F ties;

  template <class Condition>
  PLANNED_FN void offer(Condition exists, F term, Position where) {
    *this = *this + Extreme{term, where, select(exists, F{} + 1, F{})};
  }

  PLANNED_FN Extreme operator+(const Extreme& other) const {
    const auto is_nan = truth(value != value), other_is_nan = truth(other.value != other.value);
    const auto same = truth(other.value == value) | (is_nan & other_is_nan);
    const auto larger = truth(other.value > value) | (other_is_nan & opposite(is_nan));
    const auto wins = truth(other.ties != 0) &
                      (truth(ties == 0) | larger | (same & truth(other.position < position)));
    const auto equal = same & truth(other.position == position);
    return {select(wins, other.value, value), select(wins, other.position, position),
            select(wins, other.ties, select(equal, ties + other.ties, ties))};
  }

  PLANNED_FN F best(float sign) const { return select(truth(ties == 0), F{}, sign * value); }
  PLANNED_FN auto where() const {
    return as<Index>(select(truth(ties == 0), Position{} - 1, position));
  }
};

}  // namespace opsmith::detail::planned
