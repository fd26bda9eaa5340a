// What a rowwise op's function can ask of its row.
//
// The function runs on one element at a time, and several times. A reduction notes that element's
// term, and returns the row's result if an earlier run has found it. Until then it returns 1, and
// the compiler drops all that is computed from that.
#pragma once

#include "opsmith/autodiff/functions.h"
#include "opsmith/rowwise/plan.h"

#if !defined(__CUDACC__)
#include <source_location>
#endif

namespace opsmith::detail::rowwise {

using namespace autodiff;

// A call's place in the source, as a default argument.
struct Site {
#if defined(__CUDA_ARCH__)
  struct Here {};  // so that no number converts to a Site
  OP_FN Site(Here = {}, int line = __builtin_LINE(), int column = __builtin_COLUMN())
      : number(line << 10 | column) {}
#elif defined(__CUDACC__)
  OP_FN Site() : number(0) {}  // nvcc's host pass never runs the function
#else
  OP_FN Site(std::source_location place = std::source_location::current())
      : number(place.line() << 10 | place.column()) {}
#endif
  std::uint32_t number;
};

// Copies field by field. g++ loses sight of what a struct holds if it is copied whole.
template <class X>
OP_FN void assign(X& to, const X& from) {
  if constexpr (Constant<X>) {
    to.raw = from.raw;
  } else {
    assign(to.value, from.value);
    OP_UNROLL
    for (int i = 0; i < X::kDirections; ++i) {
      assign(to.tangents[i].value, from.tangents[i].value);
      to.tangents[i].live = from.tangents[i].live;
    }
  }
}

// `x` with its derivatives, but another value.
template <class X>
OP_FN X with_value(X x, typename X::Raw value) {
  if constexpr (Constant<X>) {
    return value;
  } else {
    x.value = with_value(x.value, value);
    return x;
  }
}

// exp(x) for x <= 0. Its error is about that of rounding x.
template <class X>
OP_FN X quick_exp(X x) {
#if defined(__CUDA_ARCH__)
  if constexpr (std::is_same_v<X, Plain<float>>) return __expf(x.raw);
#endif
  return exp(x);
}

// The first require() that did not hold.
struct Failure {
  std::int32_t has_failed = 0;  // a loop that reads only this can vectorise
  const char* message = nullptr;
};

// One run of the function on one element.
template <class Real, int Reductions>
struct Trace {
  static constexpr int kSize = Reductions > 0 ? Reductions : 1;

  Real results[kSize];
  // A logsumexp is also kept as these two, of which a large peak would round the other away.
  Plain<typename Real::Raw> peaks[kSize], log_totals[kSize];
  Real terms[kSize];
  std::int32_t kinds[kSize] = {};  // 0 for one that is not reached
  int count = 0;
  std::uint32_t path = 0;  // a hash of the sites of its reductions
  Failure failure;
  Index position, length;
  bool is_watched = false;  // for the probe: the compiler must keep each call where it is

  OP_FN void require(bool condition, const char* message) {
    failure.message = condition | failure.has_failed ? failure.message : message;
    failure.has_failed |= !condition;
  }

  // value - logsumexp(term), as exact as `value - peak` is.
  OP_FN Real normalised(const Real& value, const Real& term, Site site) {
    const auto peak = next_of(peaks), log_total = next_of(log_totals);
    const Real rough = value - reduce(kLogSumExp, term, site);
    return with_value(rough, (detach(value) - peak - log_total).raw);
  }

  // Backward needs the same exponential for the logsumexp's slope, and so computes it once.
  OP_FN Real softmax(const Real& term, Site site) {
    const auto share = quick_exp(detach(term) - next_of(peaks)) * quick_exp(-next_of(log_totals));
    if constexpr (Real::kOrder > 1) {
      return with_value(exp(normalised(term, term, site)), share.raw);
    } else {
      return with_value((term - reduce(kLogSumExp, term, site)) * share, share.raw);
    }
  }

  OP_FN Real reduce(Kind kind, const Real& term, Site site) {
    if (is_watched) asm volatile("");
    Real result = 1;
    // Constant indices keep the arrays in registers.
    static_for<Reductions>([&](auto k) {
      assign(terms[k], choose(count == k, term, terms[k]));
      kinds[k] = count == k ? kind : kinds[k];
      result = choose(count == k, results[k], result);
    });
    require(count < kMostReductions, "a kernel may have at most 8 reductions");
    path = path * 31 + site.number;
    ++count;
    return result;
  }

 private:
  // That of the reduction that is about to be called.
  template <class X>
  OP_FN X next_of(const X (&values)[kSize]) const {
    X found;
    static_for<Reductions>([&](auto k) { found = choose(count == k, values[k], found); });
    return found;
  }
};

template <class Real, int Reductions>
class Row {
 public:
  // The element's place in its row, counted from 0, and the row's length.
  const Index position, length;

  OP_FN Row(Trace<Real, Reductions>& trace)
      : position(trace.position), length(trace.length), trace_(trace) {}

  OP_FN Real sum(Real term, Site site = {}) const { return trace_.reduce(kSum, term, site); }
  OP_FN Real mean(Real term, Site site = {}) const { return sum(term, site) / length; }
  OP_FN Real max(Real term, Site site = {}) const { return trace_.reduce(kMax, term, site); }
  OP_FN Real min(Real term, Site site = {}) const { return -max(-term, site); }
  OP_FN Real logsumexp(Real term, Site site = {}) const {
    return trace_.reduce(kLogSumExp, term, site);
  }

  // These three are each one logsumexp, and stay accurate however large the terms are.
  OP_FN Real log_softmax(Real term, Site site = {}) const {
    return trace_.normalised(term, term, site);
  }
  OP_FN Real softmax(Real term, Site site = {}) const { return trace_.softmax(term, site); }
  OP_FN Real log_softmax(Real term, Real value, Site site = {}) const {
    return trace_.normalised(value, term, site);
  }

  // Makes the call an error unless `condition` holds.
  template <int N>
  OP_FN void require(bool condition, const char (&message)[N]) const {
    trace_.require(condition, message);
  }

  // For where an argument has the name of one of the above: op.row().mean(x).
  OP_FN const Row& row() const { return *this; }

 private:
  Trace<Real, Reductions>& trace_;
};

}  // namespace opsmith::detail::rowwise
