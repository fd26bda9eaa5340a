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

// Where long sums are kept. Loops that are not unrolled index it, so it stays out of registers.
template <class F, int N>
struct Totals {
  F latest[N];
  Like<F, double> sums[N];
};

// Keeps long sums accurate. After every 128 terms the floats move to doubles, and start again
// from zero. A short sum pays only for the counting.
template <class F, int N>
class LongSums {
 public:
  PLANNED_FN explicit LongSums(Totals<F, N>& totals) : totals_(totals) {}

  // Says that each sum has just got up to so many terms.
  PLANNED_FN void count(F (&sums)[N], int terms) {
    if (__builtin_expect((terms_ += terms) < kTerms, true)) return;
    add_to_totals(sums);
    OP_UNROLL
    for (F& sum : sums) sum = F{};
    terms_ = 0;
  }

  PLANNED_FN void finish(F (&sums)[N]) {
    if (!has_totals_) return;
    add_to_totals(sums);
    OP_UNROLL
    for (int i = 0; i < N; ++i) sums[i] = totals_.latest[i];
  }

 private:
  static constexpr int kTerms = 128;

  PLANNED_FN void add_to_totals(const F (&sums)[N]) {
    OP_UNROLL
    for (int i = 0; i < N; ++i) totals_.latest[i] = sums[i];
    OP_NO_UNROLL
    for (int i = 0; i < N; ++i) {
      const auto term = as<double>(totals_.latest[i]);
      totals_.sums[i] = has_totals_ ? totals_.sums[i] + term : term;
      totals_.latest[i] = as<float>(totals_.sums[i]);
    }
    has_totals_ = true;
  }

  Totals<F, N>& totals_;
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
