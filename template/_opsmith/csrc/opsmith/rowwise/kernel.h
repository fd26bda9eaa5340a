// The steps of each pass of a rowwise op, for both devices.
//
// A pass sweeps over a row several times. Each sweep but the last reduces some terms. For
//
//   m = mean(x);  v = mean(square(x - m));  y = (x - m) * rsqrt(v)
//
// forward takes one sweep for m, one for v, and the last for y. Forward mode does the same on dual
// numbers. Backward reads m and v from what forward saved, and treats them as two more inputs. With
// g the gradient of y, and t_m and t_v the terms, it sums in one sweep
//
//   A_m = sum(g dy/dm),  A_v = sum(g dy/dv),  B_vm = sum(dt_v/dm).
//
// The results' own gradients, their adjoints, follow last first: v' = A_v, then m' = A_m + v' B_vm.
// The last sweep gives x' = g dy/dx + m' dt_m/dx + v' dt_v/dx. A per_row input's gradient is
// summed as an adjoint is.
//
// What is the same for a whole row, such as a per_row output, comes from one run on a stand-in: an
// element whose inputs are all 1. So an empty row needs no special case.
#pragma once

#include "opsmith/autodiff/evaluation.h"
#include "opsmith/rowwise/reduction.h"
#include "opsmith/rowwise/row.h"

namespace opsmith::detail::rowwise {

// What is known of L rows. They lie side by side, so that the CPU takes one in each vector lane.
template <class X, int Reductions, int L>
struct Knowledge {
  static constexpr int kSize = Reductions > 0 ? Reductions : 1;

  X results[kSize][L], totals[kSize][L], adjoints[kSize][L];
  typename X::Raw peaks[kSize][L], log_totals[kSize][L];
  std::int32_t kinds[kSize][L], has_adjoint[kSize][L];
  std::uint32_t path[L];
};

template <class X>
OP_FN bool is_zero(const X& x) {
  if constexpr (Constant<X>) {
    return x == 0;
  } else {
    return (x.value == 0) & (x.tangents[0].value == 0);
  }
}

// Two copies of one computation may differ if only one of them calls glibc's vector functions.
template <class T>
OP_FN bool nearly_equal(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    constexpr T slack = 64 * std::numeric_limits<T>::epsilon();
    return (a == b) | (libm::fabs(a / b - 1) <= slack) | ((a != a) & (b != b));
  } else {
    return a == b;
  }
}

// One run of the user's function, on numbers of type X.
template <class Glue, Pass P, class F, class X, int Directions>
struct Run : Evaluation<Glue, P, F, X, Directions> {
  Trace<X, Glue::kPlan.reductions> trace;
  bool is_of_row;  // gradients then come from the per_row outputs, and otherwise from the others

  template <int T, class Y>
  OP_FN void output(Slot<T> slot, const Y& y) {
    constexpr bool per_row = Glue::kOp.tensors[T].per_row;
    if (!Run::kGradients || per_row == is_of_row)
      Evaluation<Glue, P, F, X, Directions>::output(slot, y);
  }

  // Inlined, each sweep keeps only its own part of the function. But g++ builds that slowly, so
  // on the CPU float64 and second order call one copy.
  OP_FN void go(const typename Glue::Params& params) {
    if constexpr (kGpu || (sizeof(F) == 4 && !Run::kSecondOrder)) {
      Glue::template run<X>(*this, params);
    } else {
      call(params);
    }
  }

 private:
  __attribute__((noinline, flatten)) void call(const typename Glue::Params& params) {
    Glue::template run<X>(*this, params);
  }
};

template <class Glue, Pass P, class F>
struct Kernel : Cells<Glue, P, F> {
  using Base = Cells<Glue, P, F>;
  using Params = typename Base::Params;
  using Value = typename Base::Value;
  // g++ 12 does not see a using-declaration from inside a generic lambda.
  static constexpr bool kGradients = Base::kGradients;
  static constexpr int kReads = Base::kReads, kWrites = Base::kWrites, kSlots = Base::kSlots;

  static constexpr Plan kPlan = Glue::kPlan;
  static constexpr int kReductions = kPlan.reductions;
  static constexpr int kDirections = kGradients ? kWrites + kReductions : 1;
  // The numbers that are reduced, and those on which the last sweep runs.
  using Term = std::conditional_t<P == Pass::forward || kGradients, Value, Dual<Value, 1>>;
  using Real = std::conditional_t<kGradients, Dual<Value, kDirections>, Term>;
  template <int L>
  using Rows = Knowledge<Term, kReductions, L>;

  // The op's last output is the tensor of saved numbers.
  static constexpr int kSavedSlot =
      Base::kSpec.slot_of(Role::value, Glue::kOp.inputs + Glue::kOp.outputs - 1);
  static constexpr int kSaved = kSavedSlot < 0 ? 0 : kPlan.saved;

  static constexpr bool is_per_row(int slot) {
    return Glue::kOp.tensors[Base::kSpec.tensors[slot].like].per_row;
  }
  template <int S>
  static constexpr bool kIsElement = !is_per_row(S);
  template <int S>
  static constexpr bool kIsPerRow = is_per_row(S) && S != kSavedSlot;

  static constexpr int count_elements(int from, int to) {
    int count = 0;
    for (int slot = from; slot < to; ++slot) count += !is_per_row(slot);
    return count;
  }

  static constexpr bool has_row_outputs() {
    bool found = false;
    for (int i = 0; i < Glue::kOp.outputs - 1; ++i)
      found |= Glue::kOp.tensors[Glue::kOp.inputs + i].per_row;
    return found;
  }

  // One sum of a sweep: in a round, a reduction's. In the sweep after the rounds, an A or a B.
  struct Entry {
    int reduction = -1;  // kMostReductions for the outputs
    int direction = -1;
  };

  static constexpr int kRounds = P == Pass::backward ? 0 : kPlan.rounds();

  // Its `reduction` is -1 past the sweep's last.
  static constexpr Entry entry(int sweep, int index) {
    for (int k = 0; sweep < kRounds && k < kReductions; ++k) {
      if (kPlan.round[k] == sweep && index-- == 0) return {k};
    }
    for (int k = 0; kGradients && sweep == kRounds && k <= kMostReductions; ++k) {
      for (int d = 0; d < kDirections; ++d) {
        const bool is_of_row = d >= kWrites || is_per_row(kReads + d);
        const bool can_reach =
            k == kMostReductions || (k < kReductions && d < kWrites + k && may_have_adjoint(k));
        if (is_of_row && can_reach && (kPlan.slopes[k] >> d & 1) && index-- == 0) return {k, d};
      }
    }
    return {};
  }

  static constexpr int count_sums(int sweep) {
    int count = 0;
    while (entry(sweep, count).reduction >= 0) ++count;
    return count;
  }

  static constexpr int most_sums() {
    int most = 1;
    for (int sweep = 0; sweep <= kRounds; ++sweep)
      most = count_sums(sweep) > most ? count_sums(sweep) : most;
    return most;
  }

  // Whether a gradient may reach a reduction's result. None does if it is only used detached.
  static constexpr bool may_have_adjoint(int reduction) {
    bool found = has_row_outputs();
    for (std::uint32_t slopes : kPlan.slopes) found |= slopes >> (kWrites + reduction) & 1;
    return found;
  }

  // In one round.
  static constexpr int most_peaks() {
    int counts[kMostReductions] = {}, most = 0;
    for (int k = 0; k < kReductions; ++k) {
      const int count = counts[kPlan.round[k]] += kPlan.kinds[k] != kSum;
      most = count > most ? count : most;
    }
    return most;
  }

  static constexpr int kSweeps = kRounds + (count_sums(kRounds) > 0);  // that reduce
  static constexpr int kMostSums = most_sums();
  template <int S>
  static constexpr int kSums = count_sums(S);
  template <int S, int I>
  static constexpr int kReductionOf = entry(S, I).reduction;
  template <int S, int I>
  static constexpr int kDirectionOf = entry(S, I).direction;
  template <int K>
  static constexpr int kKindsOf = kPlan.kinds[K];
  template <int K>
  static constexpr bool kMayHaveAdjoint = kGradients && may_have_adjoint(K);
  template <int K>
  static constexpr int kSavedAt = kPlan.saved_at(K);

  static constexpr bool kHasMixedKinds = kPlan.has_mixed_kinds();
  static constexpr bool kHasRowOutputs = has_row_outputs();
  static constexpr bool kChecksElements = P == Pass::forward && !kPlan.is_uniform;
  static constexpr bool kHasLastSweep = kChecksElements || count_elements(kReads, kSlots) > 0;

  Index position, length;

  template <int K, int L>
  static OP_FN auto reduction(const Rows<L>& rows, int lane) {
    return Reducer<kKindsOf<K>, Term>{rows.kinds[K][lane]};
  }

  // How sum I of sweep S is reduced.
  template <int S, int I, int L>
  static OP_FN auto reducer(const Rows<L>& rows, int lane) {
    if constexpr (S < kRounds) {
      return reduction<kReductionOf<S, I>>(rows, lane);
    } else {
      return Reducer<kSum, Term>{kSum};
    }
  }

  // The methods below take the row in `lane`. saved(i) is its saved number i.

  template <int L, class Saved>
  OP_FN void start(Rows<L>& rows, int lane, const Params& params, const Saved& saved) const {
    static_for<kReductions>([&](auto index) {
      constexpr int k = decltype(index)::value;
      rows.results[k][lane] = 1;
      if constexpr (kKindsOf<k> & kLogSumExp) rows.peaks[k][lane] = 1, rows.log_totals[k][lane] = 0;
      if constexpr (P == Pass::backward) {
        rows.results[k][lane] = saved(kSavedAt<k>);
        if constexpr ((kKindsOf<k> & ~kSum) != 0) {
          rows.peaks[k][lane] = saved(kSavedAt<k> + 1);
          rows.totals[k][lane] = saved(kSavedAt<k> + 2);
          note_log_total<k>(rows, lane);
        }
      }
    });
    note_kinds(rows, lane, params);
  }

  // Calls take(Slot<I>{}, term) with this element's term of each sum I of sweep S.
  template <int S, int L, class Decide, class Take>
  OP_FN void terms(const Rows<L>& rows, int lane, const Params& params, const Decide& decider,
                   const Take& take) const {
    const auto ran = run<std::conditional_t<(S < kRounds), Term, Real>, false>(rows, lane, params);
    static_for<kSums<S>>([&](auto index) {
      constexpr int k = kReductionOf<S, decltype(index)::value>;
      [[maybe_unused]] constexpr int d = kDirectionOf<S, decltype(index)::value>;
      if constexpr (S < kRounds) {
        take(index, ran.trace.terms[k]);
      } else {
        Slope<Value> term = ran.gradients[d];
        if constexpr (k < kMostReductions) {
          term = {};
          add_product(term, slope<k>(ran, rows, lane, decider), ran.trace.terms[k].tangents[d]);
        }
        take(index, term.value);  // which is -0 if it is dead
      }
    });
  }

  // Ends a round. sum(Slot<I>{}) is the whole row's Partial.
  template <int S, int L, class Sum>
  OP_FN void end_round(Rows<L>& rows, int lane, const Params& params, const Sum& sum) const {
    static_for<kSums<S>>([&](auto index) {
      constexpr int k = kReductionOf<S, decltype(index)::value>;
      const Partial<Term> whole = sum(index);
      const auto how = reduction<k>(rows, lane);
      rows.peaks[k][lane] = whole.peak;
      rows.totals[k][lane] = how.total(whole, length);
      note_log_total<k>(rows, lane);
      rows.results[k][lane] = how.result(whole.peak, rows.totals[k][lane]);
    });
    note_kinds(rows, lane, params);
  }

  // After all sweeps that reduce, fills the per_row cells that the pass writes.
  template <int L, class Sum, class Saved>
  OP_FN Failure end_sums(Rows<L>& rows, int lane, const Params& params, const Sum& sum,
                         const Saved& saved) {
    Run<Glue, P, F, Real, kDirections> ran;
    if constexpr (kHasRowOutputs || P == Pass::forward)
      stand_in().run(ran, true, rows, lane, params);
    if constexpr (kGradients) {
      // Entries are in the order of their reductions, and the outputs' are last.
      static_for<kSums<kRounds>>([&](auto index) {
        constexpr int i = kSums<kRounds> - 1 - decltype(index)::value;
        constexpr int k = kReductionOf<kRounds, i>;
        Slope<Value> factor(1);
        if constexpr (k < kMostReductions) factor = ran.gradients[kWrites + k];
        // A sum of dead terms is 0, and must not turn another reduction's NaN into a gradient.
        const Value total = sum(Slot<i>{}).total;
        add_product(ran.gradients[kDirectionOf<kRounds, i>], factor, {total, !is_zero(total)});
      });
      static_for<kReductions>([&](auto k) {
        assign(rows.adjoints[k][lane], ran.gradients[kWrites + k].value);
        rows.has_adjoint[k][lane] = ran.gradients[kWrites + k].live;
      });
    }
    keep_results<true>(ran);
    if constexpr (P == Pass::forward && kSaved > 0) {
      for (int i = kSavedAt<kReductions>; i < kSaved; ++i) saved(i) = 0;  // the other device's room
      static_for<kReductions>([&](auto index) {
        constexpr int k = decltype(index)::value;
        saved(kSavedAt<k>) = rows.results[k][lane].raw;
        if constexpr ((kKindsOf<k> & ~kSum) != 0) {
          saved(kSavedAt<k> + 1) = rows.peaks[k][lane];
          saved(kSavedAt<k> + 2) = rows.totals[k][lane].raw;
        }
      });
    }
    rows.path[lane] = ran.trace.path;
    return P == Pass::forward && !kChecksElements ? ran.trace.failure : Failure{};
  }

  // The last sweep: fills the other cells that the pass writes.
  template <int L, class Decide>
  OP_FN Failure write(const Rows<L>& rows, int lane, const Params& params, const Decide& decider) {
    auto ran = run<Real, false>(rows, lane, params);
    if constexpr (kGradients) {
      static_for<kReductions>([&](auto index) {
        constexpr int k = decltype(index)::value;
        if (!kMayHaveAdjoint<k>) return;
        Slope<Value> gradient;
        add_product(gradient, {rows.adjoints[k][lane], rows.has_adjoint[k][lane] != 0},
                    slope<k>(ran, rows, lane, decider));
        OP_UNROLL
        for (int i = 0; i < kWrites; ++i)
          add_product(ran.gradients[i], gradient, ran.trace.terms[k].tangents[i]);
      });
    }
    keep_results<false>(ran);
    if constexpr (kChecksElements) {
      ran.trace.require(ran.trace.path == rows.path[lane],
                        "only some elements of a row reach a reduction. Reduce where(condition, "
                        "term, 0) outside the branch, or declare what it tests per_row");
      ran.trace.require(has_same_rows(ran),
                        "a per_row output differs between the elements of a row. Compute it from "
                        "reductions, scalars and per_row inputs alone");
    }
    return kChecksElements ? ran.trace.failure : Failure{};
  }

  // Runs the user's function on this element.
  template <class X, bool PerRow, int L>
  OP_FN auto run(const Rows<L>& rows, int lane, const Params& params) const {
    Run<Glue, P, F, X, kDirections> ran;
    run(ran, PerRow, rows, lane, params);
    return ran;
  }

  template <class X, int L>
  OP_FN void run(Run<Glue, P, F, X, kDirections>& ran, bool is_of_row, const Rows<L>& rows,
                 int lane, const Params& params) const {
    ran.is_of_row = is_of_row;
    ran.present = this->present;
    static_for<kReads>([&](auto index) {
      constexpr int slot = decltype(index)::value;
      if constexpr (slot != kSavedSlot) ran.template at<slot>() = this->template at<slot>();
    });
    ran.trace.position = position;
    ran.trace.length = length;
    static_for<kReductions>([&](auto k) {
      if constexpr (kKindsOf<decltype(k)::value> & kLogSumExp) {
        ran.trace.peaks[k].raw = rows.peaks[k][lane];
        ran.trace.log_totals[k].raw = rows.log_totals[k][lane];
      }
      X& result = ran.trace.results[k];
      if constexpr (std::is_same_v<X, Term>) {
        assign(result, rows.results[k][lane]);
      } else {
        assign(result.value, rows.results[k][lane]);
        result.tangents[kWrites + k] = 1;
      }
    });
    ran.go(params);
  }

  // Whether a run of forward gave the per_row outputs that this kernel holds.
  template <class Ran>
  OP_FN bool has_same_rows(Ran& ran) {
    bool same = true;
    static_for<kSlots>([&](auto index) {
      constexpr int slot = decltype(index)::value;
      if constexpr (slot >= kReads && kIsPerRow<slot>)
        same &= nearly_equal(this->template at<slot>(), ran.template at<slot>());
    });
    return same;
  }

  OP_FN Kernel stand_in() const {
    Kernel other = *this;
    other.position = 0;
    static_for<kReads>([&](auto index) {
      constexpr int slot = decltype(index)::value;
      if constexpr (kIsElement<slot>) other.template at<slot>() = 1;
    });
    return other;
  }

 private:
  // It is NaN if the peak is infinite, as PyTorch's softmax is.
  template <int K, int L>
  static OP_FN void note_log_total(Rows<L>& rows, int lane) {
    if constexpr (kKindsOf<K> & kLogSumExp) {
      const F peak = rows.peaks[K][lane];
      rows.log_totals[K][lane] = libm::log(detach(rows.totals[K][lane]).raw) + (peak - peak);
    }
  }

  // A branch on a scalar or on an earlier result may change which reductions come next.
  template <int L>
  OP_FN void note_kinds(Rows<L>& rows, int lane, const Params& params) const {
    if constexpr (kHasMixedKinds) {
      const auto ran = stand_in().template run<Term, true>(rows, lane, params);
      static_for<kReductions>([&](auto k) { rows.kinds[k][lane] = ran.trace.kinds[k]; });
    }
  }

  template <int K, class Ran, int L, class Decide>
  OP_FN Slope<Value> slope(const Ran& ran, const Rows<L>& rows, int lane,
                           const Decide& decider) const {
    const Value term = ran.trace.terms[K].value;
    if constexpr ((kKindsOf<K> & ~kSum) == 0) {
      return 1;
    } else {
      return reduction<K>(rows, lane)
          .slope(term, decider(Slot<K>{}, detach(term).raw), rows.peaks[K][lane],
                 rows.totals[K][lane]);
    }
  }

  template <bool PerRow, class Ran>
  OP_FN void keep_results(Ran& ran) {
    static_for<kWrites>([&](auto index) {
      constexpr int i = decltype(index)::value, slot = kReads + i;
      if constexpr (!(PerRow ? kIsPerRow<slot> : kIsElement<slot>)) {
      } else if constexpr (kGradients) {
        this->cells[slot].real = written_value(ran.gradients[i]);
      } else {
        this->template at<slot>() = ran.template at<slot>();
      }
    });
  }
};

}  // namespace opsmith::detail::rowwise
