// Asks the C++ compiler what it can prove about a rowwise op's function: see core/probe.h.
//
// Each device's compiler answers for itself. In `op.sum(a) / op.max(b)` g++ calls max() first and
// nvcc sum(), so they do not even number the reductions alike.
#pragma once

#include "opsmith/core/probe.h"
#include "opsmith/rowwise/kernel.h"

namespace opsmith::detail::rowwise {

template <class Glue>
struct Probe {
  using F = float;  // the facts are the same in float64
  using Forward = Kernel<Glue, Pass::forward, F>;
  using Rows = typename Forward::template Rows<1>;
  using Params = typename Glue::Params;

  // Values that the compiler cannot know.
  struct Given {
    Forward kernel;
    Rows rows;
    Params params;
    Cell<F> cells[64];  // of backward
    bool is_of_row;
  };

  // Each question is a function of its own, which keeps it small enough to be optimised fully.
  static OPSMITH_STEP void ask(const Given& given) {
    kinds(given);
    uniformity(given);
    position(given);
    // Other compilers may copy a call into the two sides of an earlier branch.
#if !defined(__clang__) && !defined(__CUDACC__)
    branches<false>(given);
    branches<true>(given);
#endif
    static_for<kMostReductions>([&](auto k) { needs<k>(given); });
    if constexpr (Glue::kOp.pass_count > 1) {
      OPSMITH_MARK(true, "backward", 0, 0);
      using Backward = PassSlots<Glue, Pass::backward, F>;
      static_for<Backward::kWrites>([&](auto d) {
        constexpr int input = Backward::kSpec.tensors[Backward::kReads + d].like;
        if constexpr (Glue::kOp.tensors[input].per_row) slopes<input, -1, d>(given);
      });
      static_for<kMostReductions>([&](auto k) { slopes<-1, k, Backward::kWrites + k>(given); });
#if !defined(__CUDACC__)
      twins<Kernel<Glue, Pass::backward, F>>(given);
#endif
    }
  }

 private:
  template <bool PerRowOnly, class Ran>
  static OPSMITH_STEP void keep_outcome(const Ran& ran) {
    keep(ran.trace.path);
    keep(ran.trace.failure.has_failed);
    static_for<Forward::kWrites>([&](auto i) {
      constexpr int slot = Forward::kReads + i;
      if constexpr (Forward::template kIsPerRow<slot> ||
                    (!PerRowOnly && Forward::template kIsElement<slot>))
        keep(ran.template at<slot>());
    });
  }

  OPSMITH_QUESTION void kinds(const Given& given) {
    Given own = given;
    const auto ran = own.kernel.template run<Plain<F>, true>(own.rows, 0, own.params);
    OPSMITH_MARK(ran.trace.count <= kMostReductions, "fits", 0, 0);
    static_for<kMostReductions>([&](auto k) {
      OPSMITH_MARK(ran.trace.kinds[k] == kSum, "kind", k, kSum);
      OPSMITH_MARK(ran.trace.kinds[k] == kMax, "kind", k, kMax);
      OPSMITH_MARK(ran.trace.kinds[k] == kLogSumExp, "kind", k, kLogSumExp);
    });
  }

  // The earlier results that reduction K depends on.
  template <int K>
  OPSMITH_QUESTION void needs(const Given& given) {
    Given own = given;
    static_for<K>([&](auto k) {
      OPSMITH_SOURCE(own.rows.results[k][0].raw, "needs", K, k);
      OPSMITH_SOURCE(own.rows.peaks[k][0], "needs", K, k);
      OPSMITH_SOURCE(own.rows.log_totals[k][0], "needs", K, k);
    });
    const auto ran = own.kernel.template run<Plain<F>, true>(own.rows, 0, own.params);
    keep(ran.trace.terms[K].raw);
    keep(ran.trace.kinds[K]);
  }

  // Makes all that differs between a row's elements a source.
  template <int Question>
  static OPSMITH_STEP void vary(Given& own) {
    OPSMITH_SOURCE(own.kernel.position, "varies", Question, Forward::kReads);
    static_for<Forward::kReads>([&](auto slot) {
      if constexpr (Forward::template kIsElement<slot>)
        OPSMITH_SOURCE(own.kernel.template at<slot>(), "varies", Question, slot);
    });
  }

  OPSMITH_QUESTION void uniformity(const Given& given) {
    Given own = given;
    vary<0>(own);
    keep_outcome<true>(own.kernel.template run<Plain<F>, true>(own.rows, 0, own.params));
  }

  // Whether a reduction stands under a branch that differs between elements. It does if a source
  // stays only when the calls are watched: something else, such as a print(), may keep one too.
  template <bool IsWatched>
  OPSMITH_QUESTION void branches(const Given& given) {
    Given own = given;
    vary<1 + IsWatched>(own);
    Run<Glue, Pass::forward, F, Plain<F>, 1> ran;
    ran.trace.is_watched = IsWatched;
    own.kernel.run(ran, true, own.rows, 0, own.params);
  }

  OPSMITH_QUESTION void position(const Given& given) {
    Given own = given;
    OPSMITH_SOURCE(own.kernel.position, "position", 0, 0);
    const auto ran = own.kernel.template run<Plain<F>, true>(own.rows, 0, own.params);
    keep_outcome<false>(ran);
    static_for<kMostReductions>([&](auto k) { keep(ran.trace.terms[k].raw); });
  }

  // A run in which only one input, or else one reduction's result, has a tangent.
  using Sloped = Dual<Plain<F>, 1>;
  template <int Input>
  struct Along : Evaluation<Glue, Pass::forward, F, Sloped, 1> {
    Trace<Sloped, kMostReductions> trace;
    bool reaches_elements = false;

    template <int T>
    OP_FN auto input(Slot<T> slot) {
      auto x = Evaluation<Glue, Pass::forward, F, Sloped, 1>::input(slot);
      if constexpr (T == Input && Glue::kOp.tensors[T].optional) {
        x.value.tangents[0] = 1;
      } else if constexpr (T == Input) {
        x.tangents[0] = 1;
      }
      return x;
    }

    template <int T, class Y>
    OP_FN void output(Slot<T>, const Y& y) {
      constexpr TensorSpec spec = Glue::kOp.tensors[T];
      if constexpr (spec.differentiable && !spec.per_row) reaches_elements |= y.tangents[0].live;
    }
  };

  template <class Real>
  static OPSMITH_STEP void fill(Trace<Real, kMostReductions>& trace, const Given& given) {
    trace.position = given.kernel.position;
    trace.length = given.kernel.length;
    static_for<kMostReductions>([&](auto k) {
      trace.peaks[k] = given.rows.peaks[k][0];
      trace.log_totals[k] = given.rows.log_totals[k][0];
      trace.results[k] = given.rows.results[k][0];
    });
  }

  template <int Input, int Result, int Direction>
  OPSMITH_QUESTION void slopes(const Given& given) {
    Given own = given;
    Along<Input> ran;
    ran.present = own.kernel.present;
    static_for<Forward::kReads>([&](auto slot) { ran.cells[slot] = own.kernel.cells[slot]; });
    fill(ran.trace, own);
    static_for<kMostReductions>(
        [&](auto k) { ran.trace.results[k].tangents[0] = {1, k == Result}; });
    Glue::template run<Sloped>(ran, own.params);
    OPSMITH_MARK(ran.reaches_elements, "slope", kMostReductions, Direction);
    static_for<kMostReductions>(
        [&](auto k) { OPSMITH_MARK(ran.trace.terms[k].tangents[0].live, "slope", k, Direction); });
  }

  // Which two inputs may have different gradients. Those of `x + residual` do not.
  template <class Backward>
  OPSMITH_QUESTION void twins(const Given& given) {
    constexpr int N = Backward::kWrites;
    using Real = Dual<Plain<F>, N>;
    Run<Glue, Pass::backward, F, Real, N> ran;
    ran.is_of_row = given.is_of_row;
    ran.present = given.kernel.present;
    static_for<Backward::kReads>([&](auto slot) { ran.cells[slot] = given.cells[slot]; });
    fill(ran.trace, given);
    ran.go(given.params);
    const auto differ = [](const Slope<Plain<F>>& a, const Slope<Plain<F>>& b) {
      using Bits = std::uint32_t;
      return (a.live != b.live) |
             (__builtin_bit_cast(Bits, F{a.value.raw}) != __builtin_bit_cast(Bits, F{b.value.raw}));
    };
    static_for<N>([&](auto b) {
      static_for<b>([&](auto a) {
        bool differs = differ(ran.gradients[a], ran.gradients[b]);
        static_for<kMostReductions>([&](auto k) {
          differs |= differ(ran.trace.terms[k].tangents[a], ran.trace.terms[k].tangents[b]);
        });
        differs |= Backward::is_per_row(Backward::kReads + a) !=
                   Backward::is_per_row(Backward::kReads + b);
        OPSMITH_MARK(true, "pair", a, b);
        OPSMITH_MARK(differs, "differs", a, b);
      });
    });
  }
};

}  // namespace opsmith::detail::rowwise
