// What a scan's `op` has beside its arguments, and what the build has proved of its function.
#pragma once

#include "opsmith/scan/component.h"

namespace opsmith::detail::scan {

using namespace autodiff;
using autodiff::internal::kIsVector, autodiff::internal::own_part;

constexpr int kMostSums = 8;

// The defaults hold of any function. probe.h finds the others.
struct Plan {
  int sums = kMostSums + 1;  // calls of op.sum()
  // Each new state is a sum of the old ones, each times a factor, plus an offset. Neither those
  // factors nor the offset depend on a state.
  bool is_affine = false;
  bool mixes_components = true;  // the result of a sum reaches a state
};

struct StateSpec {
  int components = 0;  // of a vector
  double start = 0;    // its value before the first step, if there is no initial tensor
  int initial = -1, final = -1;
};

// What one run of the function is told, and the terms of the sums that it reaches. Sums are
// numbered in the order of their calls.
template <class Real, int Sums>
struct Trace {
  Index position, length;
  int count = 0;
  Several<Real, Sums + 1> results, terms;
  SharedOperands<Real>* shared = nullptr;
  int operands_before[Sums + 1] = {};  // how many it had met at each sum

  // No index varies, so the arrays stay in registers even if a branch makes `count` vary.
  OP_FN Real sum(const Real& term) {
    Real result;
    static_for<Sums>([&](auto k) {
      if (k != count) return;
      terms[k] = term, result = results[k];
      if (shared) operands_before[k] = shared->met;
    });
    // A compiler that could not count the sums has left it to this check.
    if constexpr (Sums == kMostSums) checked_position(count, Sums, "sums in a step");
    ++count;
    return result;
  }
};

template <class Real, int Sums>
class Step {
 public:
  const Index position;  // along the dimension, whichever way the steps go
  const Index length;

  OP_FN Step(Trace<Real, Sums>& trace)
      : position(trace.position), length(trace.length), trace_(&trace) {}

  // The sum of a vector's components.
  template <class Vector>
  OP_FN Real sum(const Vector& vector) const {
    static_assert(kIsVector<Vector>,
                  "In a scan, op.sum() adds up the components of a vector. For a sum over the "
                  "steps, add to a state.");
    return trace_->sum(own_part(vector));
  }

 private:
  Trace<Real, Sums>* trace_;
};

}  // namespace opsmith::detail::scan
