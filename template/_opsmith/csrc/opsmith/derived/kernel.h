// What a load and an add mean in each pass of a gather or a scatter.
#pragma once

#include <algorithm>
#include <array>

#include "opsmith/autodiff/tree.h"
#include "opsmith/derived/access.h"

#if defined(__CUDACC__)
#include "opsmith/derived/atomic_sums.cuh"
#else
#include "opsmith/derived/thread_sums.h"
#endif

namespace opsmith::detail::derived {

template <int Rank>
struct Strided {
  void* data;  // null if the tensor is absent or empty
  Index strides[Rank];
  DType dtype;
  bool present;
};

template <int Slots, int Declared, int Rank>
struct AllTensors {
  Strided<Rank> slots[Slots];
  Index sizes[Declared][Rank];
};

// The variant of a kernel that reads each dtype at run time, and takes any number of elements.
struct General {
  static constexpr bool kKnown = false;
};

// The variant for one dtype. On the GPU its offsets have 32 bits.
template <DType D>
struct PerDType {
  static constexpr bool kKnown = true;
  static constexpr DType kDType = D;
};

// Whether any element may add to the tensor in a slot, as to a gradient or a scatter's output.
constexpr bool is_summed(const Declaration& op, const PassSpec& pass, int slot) {
  const PassTensor& tensor = pass.tensors[slot];
  return tensor.use == Use::written && !op.tensors[tensor.like].gathered;
}

// How many of the slots before `slot` are summed.
constexpr int count_summed(const Declaration& op, const PassSpec& pass, int slot) {
  int count = 0;
  for (int earlier = 0; earlier < slot; ++earlier) count += is_summed(op, pass, earlier);
  return count;
}

// One element of a summed result.
template <class Target, class Offset>
struct Sink {
  const Target* target;  // null in a constant
  Offset offset;

  template <class F>
  OP_FN void add([[maybe_unused]] bool live, [[maybe_unused]] F value) const {
#if defined(__CUDA_ARCH__)
    if (target) target->add(offset, live ? value : 0);
#elif !defined(__CUDACC__)
    if (live) target->add(offset, value);
#endif
  }
};

template <class Glue, Pass P, class F, class Variant>
struct Kernel : PassSlots<Glue, P, F> {
  using Base = PassSlots<Glue, P, F>;
  using Base::kGradients, Base::kInputs, Base::kOutputs, Base::kSlots;
  using typename Base::Value;
  using Real = Plain<F>;
  template <int T>
  using Of = typename Base::template Of<T>;

  static constexpr int kRank = [] {
    int rank = 1;
    for (int i = 0; i < Glue::kOp.inputs + Glue::kOp.outputs; ++i)
      rank = std::max(rank, Glue::kOp.tensors[i].kernel_rank());
    return rank;
  }();
  using Tensors = AllTensors<kSlots, kInputs + kOutputs, kRank>;
  using Offset = std::conditional_t<kGpu && Variant::kKnown, int, Index>;

  // Each summed result has a target, in the order of the slots.
#if defined(__CUDACC__)
  using Target = AtomicTarget<F>;
#else
  using Target = ThreadTarget<F>;
#endif
  static constexpr int kTargets = count_summed(Glue::kOp, Base::kSpec, kSlots);
  using Targets = std::array<Target, kTargets ? kTargets : 1>;

  template <int T>
  static constexpr bool kOptional = Glue::kOp.tensors[T].optional;

  const Strided<kRank> (&slots)[kSlots];
  const Index (&sizes)[kInputs + kOutputs][kRank];
  const Targets& targets;
  mutable bool in_range = true;

  OP_FN Kernel(const Tensors& tensors, const Targets& targets)
      : slots(tensors.slots), sizes(tensors.sizes), targets(targets) {}

  // Sizes are known to be small where offsets are, which makes dividing by one much cheaper.
  static OP_FN Index size(Index value) { return sizeof(Offset) == 4 ? value & INT32_MAX : value; }

  // Whether an index may be used. The CPU raises at once. The GPU skips the access and asserts
  // when the element is done, because a way out of a loop would keep it from unrolling.
  template <int T, class Shape, class... I>
  OP_FN bool check(const Shape& bounds, I... index) const {
    if (kOptional<T> && !slots[T].present) return false;
#if defined(__CUDA_ARCH__)
    const bool inside = bounds.contains(index...);
    in_range &= inside;
    return inside;
#else
    bounds.check(Glue::kOp.tensors[T].name, index...);
    return true;
#endif
  }

  // An element of input T, or zero if it is not `inside`.
  template <int T, class... I>
  OP_FN auto read(bool inside, I... index) const {
    constexpr DType dtype = Glue::kOp.tensors[T].dtype_in(DType::float32);
    constexpr bool floating = is_floating(dtype);
    inside = inside && (!kOptional<T> || slots[T].present);
    if constexpr (!floating) {
      return load<Stored<dtype>>(T, inside, index...);
    } else if constexpr (!Of<T>::kDerived) {
      return Real(load_real<T>(T, inside, index...));
    } else if constexpr (kGradients) {
      return internal::Load<Value, Sink<Target, Offset>>{
          value<T>(inside, index...), sink<T>(index...),
          bool(inside & slots[Of<T>::kResult].present)};
    } else {
      Dual<Value, 1> x(value<T>(inside, index...));
      x.tangents[0] = seed<T>(inside, index...);
      return x;
    }
  }

  // The incoming gradient of an output T, or the tangent of an input T.
  template <int T, class... I>
  OP_FN Slope<Value> seed(bool inside, I... index) const {
    const auto has = [&](int slot) { return inside && slots[slot].present; };
    return Base::template seed<T>([&](int slot) { return load_real<T>(slot, has(slot), index...); },
                                  has);
  }

  // What a term adds to an output, in a pass that writes outputs.
  template <class Term>
  static OP_FN F contribution(Term term) {
    if constexpr (P == Pass::forward) {
      return Real(term).raw;
    } else {
      return written_value(Dual<Value, 1>(term).tangents[0]);
    }
  }

  template <int T>
  static constexpr bool kWritten = !kGradients && (P == Pass::forward || Of<T>::kDerived);

  // Adds a term to any element of output T.
  template <int T, class Term, class... I>
  OP_FN void scatter([[maybe_unused]] Term term, [[maybe_unused]] bool inside, I... index) const {
    if constexpr (kWritten<T>) {
      sink<T>(index...).add(inside && is_wanted<T>(), contribution(term));
    } else if constexpr (kGradients && Of<T>::kDerived && !Constant<Term>) {
      term.propagate(seed<T>(inside, index...));
    }
  }

  // Sets an element of output T that belongs to this thread.
  template <int T, class... I>
  OP_FN void store(F sum, I... index) const {
    constexpr int slot = Of<T>::kResult;
    if (!is_wanted<T>()) return;
    with_storage<F>(dtype_of<T>(slot), [&]<class S>(S) {
      static_cast<S*>(slots[slot].data)[offset(slot, index...)] = static_cast<S>(sum);
    });
  }

 private:
  // A launch that only looks for maxima leaves out the other outputs: see stages.h.
  static constexpr bool kSearches = P == Pass::forward && has_extremes(Glue::kOp);
  template <int T>
  OP_FN bool is_wanted() const {
    return !kSearches || slots[Of<T>::kResult].present;
  }

  // It is found unsigned, because a padded index may be anything. Such an offset is never used.
  template <class... I>
  OP_FN Offset offset([[maybe_unused]] int slot, I... index) const {
    using Unsigned = std::make_unsigned_t<Offset>;
    Unsigned total = 0;
    [[maybe_unused]] int dim = 0;
    ((total += Unsigned(index) * Unsigned(slots[slot].strides[dim]), ++dim), ...);
    return Offset(total);
  }

  // Where the terms for an element of T's result go.
  template <int T, class... I>
  OP_FN Sink<Target, Offset> sink(I... index) const {
    constexpr int position = count_summed(Glue::kOp, Base::kSpec, Of<T>::kResult);
    return {&targets[position], offset(Of<T>::kResult, index...)};
  }

  // An element that is stored as an S, or zero unless `live`.
  template <class S, class... I>
  OP_FN S load(int slot, bool live, I... index) const {
    return load_if(live, static_cast<const S*>(slots[slot].data) + offset(slot, index...));
  }

  template <int T>
  OP_FN DType dtype_of([[maybe_unused]] int slot) const {
    if constexpr (Variant::kKnown) {
      constexpr DType known = Glue::kOp.tensors[T].dtype_in(Variant::kDType);
      return known;
    } else {
      return slots[slot].dtype;
    }
  }

  template <int T, class... I>
  OP_FN F load_real(int slot, bool inside, I... index) const {
    F result = 0;
    with_storage<F>(dtype_of<T>(slot),
                    [&]<class S>(S) { result = static_cast<F>(load<S>(slot, inside, index...)); });
    return result;
  }

  template <int T, class... I>
  OP_FN Value value(bool inside, I... index) const {
    const auto has = [&](int slot) { return inside && (slot == T || slots[slot].present); };
    return Base::template value<T, Of<T>::kDot>(
        [&](int slot) { return load_real<T>(slot, has(slot), index...); }, has);
  }
};

}  // namespace opsmith::detail::derived
