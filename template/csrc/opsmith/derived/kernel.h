// What a load and an add mean in each pass of a gather or a scatter.
#pragma once

#include <algorithm>

#include "opsmith/derived/tree.h"
#include "opsmith/dtypes.h"

namespace opsmith::detail::derived {

template <int Rank>
struct Memory {
  void* data;  // null if the tensor is absent or empty
  Index strides[Rank];
  DType dtype;
  bool present;
  bool crowded;
};

// Reads each dtype at run time, and takes any number of elements.
struct General {
  static constexpr bool kKnown = false;
  static constexpr bool kCrowds = true;
};

// Forward and backward are also compiled for each dtype.
// Looking for crowded atomics keeps loops from unrolling, so that too is decided at compile time.
template <DType D, bool Crowds>
struct Tuned {
  static constexpr bool kKnown = true;
  static constexpr bool kCrowds = Crowds;
  static constexpr DType kDType = D;
};

template <class Glue, Pass P, class F, class Variant>
struct Kernel : PassSlots<Glue, P, F> {
  using Base = PassSlots<Glue, P, F>;
  using Base::kGradients, Base::kInputs, Base::kOutputs, Base::kSecondOrder, Base::kSlots;
  using typename Base::Value;
  static constexpr bool kTuned = Variant::kKnown;
  using Real = Plain<F>;
  // What a gather sums in the passes that write outputs.
  using Total = std::conditional_t<P == Pass::forward, Real, Slope<Value>>;
  template <int T>
  using Of = typename Base::template Of<T>;

  static constexpr int kRank = [] {
    int rank = 1;
    for (int i = 0; i < Glue::kOp.inputs + Glue::kOp.outputs; ++i)
      rank = std::max(rank, Glue::kOp.tensors[i].kernel_rank());
    return rank;
  }();
  template <int T>
  static constexpr bool kOptional = Glue::kOp.tensors[T].optional;

  struct Tensors {
    Memory<kRank> memory[kSlots];
    Index sizes[kInputs + kOutputs][kRank];
  };

  const Memory<kRank> (&memory)[kSlots];
  const Index (&sizes)[kInputs + kOutputs][kRank];
  mutable bool in_range = true;

  OP_FN explicit Kernel(const Tensors& tensors) : memory(tensors.memory), sizes(tensors.sizes) {}

  // Whether an index may be used. The CPU raises at once. The GPU skips the access and asserts
  // when the element is done, because a way out of a loop would keep it from unrolling.
  template <int T>
  OP_FN bool check(const auto& bounds, auto... index) const {
    if (kOptional<T> && !memory[T].present) return false;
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
  template <int T>
  OP_FN auto read(bool inside, auto... index) const {
    constexpr Element element = Glue::kOp.tensors[T].element;
    inside = inside && (!kOptional<T> || memory[T].present);
    if constexpr (!is_floating(element)) {
      using Integer = Stored<dtype_in_call(element, DType::float32)>;
      return load_if(inside, address<Integer>(T, index...));
    } else if constexpr (!Of<T>::kDerived) {
      return Real(load<T>(T, inside, index...));
    } else if constexpr (kGradients) {
      const Memory<kRank>& gradient = memory[Of<T>::kResult];
      return Load<Value>{{value<T>(T, Of<T>::kDot, inside, true, index...)},
                         address<F>(Of<T>::kResult, index...),
                         bool(inside & gradient.present),
                         Variant::kCrowds && gradient.crowded};
    } else {
      Dual<Value, 1> x(value<T>(T, Of<T>::kDot, inside, true, index...));
      x.tangents[0] = seed<T>(inside, index...);
      return x;
    }
  }

  // The incoming gradient of an output T, or the tangent of an input T.
  template <int T>
  OP_FN Slope<Value> seed(bool inside, auto... index) const {
    const bool given = memory[Of<T>::kSeed].present;
    bool live = given;
    if constexpr (kSecondOrder) live = live || memory[Of<T>::kSeedDot].present;
    return {value<T>(Of<T>::kSeed, Of<T>::kSeedDot, inside, given, index...), inside && live};
  }

  // What a term adds to output T, in a pass that writes outputs.
  template <class Term>
  static OP_FN Total contribution(Term term) {
    if constexpr (P == Pass::forward) {
      return term;
    } else {
      return Dual<Value, 1>(term).tangents[0];
    }
  }

  template <int T>
  static constexpr bool kWritten = !kGradients && (P == Pass::forward || Of<T>::kDerived);

  // Adds a term to any element of output T.
  template <int T, class Term>
  OP_FN void scatter([[maybe_unused]] Term term, bool inside, auto... index) const {
    if constexpr (kWritten<T>) {
      constexpr int slot = Of<T>::kResult;
      add_if(inside, address<F>(slot, index...), written(contribution(term)),
             Variant::kCrowds && memory[slot].crowded);
    } else if constexpr (kGradients && Of<T>::kDerived && !Constant<Term>) {
      term.propagate(seed<T>(inside, index...));
    }
  }

  // Sets an element of output T that belongs to this thread.
  template <int T>
  OP_FN void store(const Total& total, auto... index) const {
    constexpr int slot = Of<T>::kResult;
    with_storage<F>(dtype_of<T>(slot), [&]<class S>(S) {
      *address<S>(slot, index...) = static_cast<S>(written(total));
    });
  }

 private:
  static OP_FN F written(const Total& total) {
    if constexpr (P == Pass::forward) {
      return total.raw;
    } else {
      return written_value(total);
    }
  }

  template <int T>
  OP_FN DType dtype_of([[maybe_unused]] int slot) const {
    if constexpr (Variant::kKnown) {
      constexpr DType known = dtype_in_call(Glue::kOp.tensors[T].element, Variant::kDType);
      return known;
    } else {
      return memory[slot].dtype;
    }
  }

  // Unsigned, because a padded index may be anything. Such an address is never used.
  template <class S>
  OP_FN S* address(int slot, auto... index) const {
    using Unsigned = std::uint64_t;
    Unsigned offset = 0;
    [[maybe_unused]] int dim = 0;
    ((offset += Unsigned(index) * Unsigned(memory[slot].strides[dim]), ++dim), ...);
    return static_cast<S*>(memory[slot].data) + Index(offset);
  }

  template <int T>
  OP_FN F load(int slot, bool inside, auto... index) const {
    F result = 0;
    with_storage<F>(dtype_of<T>(slot), [&]<class S>(S) {
      result = static_cast<F>(load_if(inside, address<S>(slot, index...)));
    });
    return result;
  }

  template <int T>
  OP_FN Value value(int slot, [[maybe_unused]] int dot_slot, bool inside, bool given,
                    auto... index) const {
    Value result(load<T>(slot, inside && given, index...));
    if constexpr (kSecondOrder) {
      const bool live = inside && memory[dot_slot].present;
      result.tangents[0] = {load<T>(dot_slot, live, index...), live};
    }
    return result;
  }
};

}  // namespace opsmith::detail::derived
