// The arithmetic of sums, maxima and logsumexp, on any number of autodiff/.
//
// Part of a row is summed up as its largest term, the peak, and a total of shares:
//
//   kind        a term's share            the result
//   sum         the term                  total
//   max         1 if it is the peak       peak, with the mean slope of the terms that tie
//   logsumexp   exp(term - peak)          peak + log(total)
//
// When the peak rises the total is rescaled, so each takes one pass, and parts join in any order.
#pragma once

#include <cstring>

#include "opsmith/autodiff/functions.h"
#include "opsmith/rowwise/row.h"

namespace opsmith::detail::rowwise {

// exp(x) for x <= 0, to a few units in the last place. What would be subnormal is 0.
OP_FN float decay(float x) {
#if defined(__CUDA_ARCH__)
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.44269504f));
  return y;
#else
  // glibc's vector exp is a call, and turns scalar where a result is subnormal.
  constexpr float kRounder = 12582912.0f;  // adding 1.5 * 2^23 leaves an integer in the low bits
  const float near = x < -87 ? -87 : x > 0 ? 0 : x;
  const float rounded = near * 1.44269504f + kRounder, n = rounded - kRounder;
  const float r = near - n * 0.693359375f + n * 2.12194440e-4f;
  const float tail =
      (((1.39416e-3f * r + 8.37513e-3f) * r + 4.16662e-2f) * r + 0.16666415f) * r + 0.5f;
  std::uint32_t exponent;
  std::memcpy(&exponent, &rounded, 4);
  exponent = (exponent + 127) << 23;
  float scale;
  std::memcpy(&scale, &exponent, 4);
  return (tail * r * r + r + 1) * (x < -87 ? 0 : scale);
#endif
}

template <class X>
OP_FN X decay(X x) {
  if constexpr (std::is_same_v<X, Plain<float>>) {
    return decay(x.raw);
  } else {
    return exp(x);
  }
}

template <class X>
struct Partial {
  using F = typename X::Raw;
  static constexpr F kLowest = -std::numeric_limits<F>::infinity();

  F peak = kLowest;
  X total = 0;
};

// A reduction that is one of the set `Kinds`. With one member, all tests of its kind fold away.
template <int Kinds, class X>
struct Reducer {
  using F = typename X::Raw;
  static constexpr bool kHasPeak = (Kinds & ~kSum) != 0;

  std::int32_t kind;

  OP_FN bool is(Kind other) const { return (Kinds & other) && (Kinds == other || kind == other); }

  // The term that stands for an element past the row's end.
  OP_FN X nothing() const { return is(kSum) ? F(0) : Partial<X>::kLowest; }

  // A NaN wins a maximum. In a logsumexp it shows in the total.
  static OP_FN F higher(F a, F b) {
#if __CUDA_ARCH__ >= 800
    if constexpr ((Kinds & kMax) && sizeof(F) == 4) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    }
#endif
    if constexpr (Kinds & kMax) return (a > b) | (a != a) ? a : b;
#if defined(__CUDA_ARCH__)
    return fmax(a, b);
#else
    return a < b ? b : a;
#endif
  }

  OP_FN X share(const X& term, F peak) const {
    X found = term;
    if constexpr (Kinds & kLogSumExp) found = pick(kLogSumExp, decay(term - finite(peak)), found);
    if constexpr (Kinds & kMax)
      found = pick(kMax, choose(term == peak, with_value(term, 1), X(0)), found);
    return found;
  }

  // The part's total, for a peak that is at least its own.
  OP_FN X rescaled(const Partial<X>& part, F peak) const {
    X found = part.total;
    if constexpr (Kinds & kLogSumExp)
      found = pick(kLogSumExp, part.total * decay(Plain<F>(part.peak - finite(peak))), found);
    if constexpr (Kinds & kMax)
      found = pick(kMax, choose(part.peak == peak, part.total, X(0)), found);
    return found;
  }

  OP_FN Partial<X> joined(const Partial<X>& a, const Partial<X>& b) const {
    const F peak = higher(a.peak, b.peak);
    return {peak, rescaled(a, peak) + rescaled(b, peak)};
  }

  // The whole row's total. In a row of -inf, the terms past its end have tied too.
  OP_FN X total(const Partial<X>& row, Index length) const {
    const bool all_tie = is(kMax) & (row.peak == Partial<X>::kLowest);
    return choose(all_tie, with_value(row.total, F(length)), row.total);
  }

  OP_FN X result(F peak, const X& total) const {
    X found = total;
    if constexpr (Kinds & kLogSumExp) found = pick(kLogSumExp, peak + log(total), found);
    if constexpr (Kinds & kMax) found = pick(kMax, with_value(total / detach(total), peak), found);
    return found;
  }

  // The result's derivative by a term. `decider` is the term exactly as the peak was chosen from.
  OP_FN Slope<X> slope(const X& term, F decider, F peak, const X& total) const {
    Slope<X> found(1);
    if constexpr (Kinds & kLogSumExp)
      found.value = pick(kLogSumExp, quick_exp(term - peak) * (1 / total), found.value);
    if constexpr (Kinds & kMax) {
      found.value = pick(kMax, X(1 / detach(total)), found.value);
      found.live = !is(kMax) | (decider == peak) | (peak != peak);
      found.value = choose(is(kMax) & (peak != peak), X(peak), found.value);
    }
    return found;
  }

 private:
  OP_FN X pick(Kind which, const X& own, const X& other) const {
    return choose(is(which), own, other);
  }

  // So that a row of -inf gives a total of 0, and not NaN.
  static OP_FN F finite(F peak) {
    constexpr F most = std::numeric_limits<F>::max();
    return peak < -most ? -most : peak > most ? most : peak;
  }
};

}  // namespace opsmith::detail::rowwise
