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

// The keys of planner/keys.py, which Extreme below makes, as they are loaded.
constexpr Index kPositionFlip = INT64_MAX;  // makes the lowest position the highest unsigned number

template <class I>
PLANNED_FN auto is_key(I key) {
  return truth(key != 0);
}

template <class I>
PLANNED_FN Like<I, float> value_of_key(I key) {
  return __builtin_bit_cast(Like<I, float>, key ^ (~(key >> 31) | INT32_MIN));
}

template <class I>
PLANNED_FN I position_of_key(I key) {
  return key ^ kPositionFlip;
}

// The largest term so far, the lowest position at which it came, and how many came equal to it
// there. A minimum is the maximum of the negated terms. The compiler drops what is not read.
//
// A term is held as a key: its bits, changed so that they order as whole numbers just as the terms
// do. NaN has the highest key, and 0 stands for no term.
template <class F, class I>
struct Extreme {
  using Key = Like<F, unsigned>;
  using Position = Like<F, I>;

  Key key;
  Position position;
  F ties;

  template <class Condition>
  PLANNED_FN void offer(Condition exists, F term, Position where) {
    Key bits = __builtin_bit_cast(Key, term + 0.0f);  // -0 becomes 0, and a GPU's NaN positive
    if constexpr (!kGpu) bits = select(truth(term != term), Key{} + 0x7fffffffu, bits);
    const Key own = bits ^ (-(bits >> 31) | 0x80000000u);
    *this = *this + Extreme{select(exists, own, Key{}), where, F{} + 1};
  }

  PLANNED_FN Extreme operator+(const Extreme& other) const {
    const auto is_same = truth(other.key == key);
    const auto wins = truth(other.key > key) | (is_same & truth(other.position < position));
    const auto is_tie = is_same & truth(other.position == position);
    return {greater(key, other.key), select(wins, other.position, position),
            select(wins, other.ties, select(is_tie, ties + other.ties, ties))};
  }

  PLANNED_FN F best(float sign) const {
    return select(truth(key == 0), F{}, sign * value_of_key(as<int>(key)) + 0.0f);
  }

  // The position's key.
  PLANNED_FN auto place() const {
    using Word = Like<F, std::uint64_t>;
    return select(truth(key == 0), Word{}, as<std::uint64_t>(as<Index>(position) ^ kPositionFlip));
  }

  PLANNED_FN Position where() const { return select(truth(key == 0), Position{} - 1, position); }
};

}  // namespace opsmith::detail::planned
