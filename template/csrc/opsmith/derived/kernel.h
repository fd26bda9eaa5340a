// What a load and an add mean in each pass of a gather or a scatter.
#pragma once

#include "opsmith/derived/memory.h"
#include "opsmith/derived/tree.h"

namespace opsmith::detail::derived {

template <class Glue, Pass P, class F, class Variant>
struct Kernel : Memory<Glue, P, F, Variant> {
  using Base = Memory<Glue, P, F, Variant>;
  using Base::Base, Base::loop, Base::slots;
  using Base::kChunked, Base::kGradients, Base::kSecondOrder;
  using typename Base::Sink, typename Base::Value;
  using Real = Plain<F>;
  // What a gather sums in the passes that write outputs.
  using Total = std::conditional_t<P == Pass::forward, Real, Slope<Value>>;
  template <int T>
  using Of = typename Base::template Of<T>;

  template <int T>
  static constexpr bool kOptional = Glue::kOp.tensors[T].optional;

  mutable bool in_range = true;

  // Whether an index may be used. The CPU raises at once. The GPU skips the access and asserts
  // when the element is done, because a way out of a loop would keep it from unrolling.
  template <int T>
  OP_FN bool check(const auto& bounds, auto... index) const {
    if (kOptional<T> && !slots[T].present) return false;
#if defined(__CUDA_ARCH__)
    const bool inside = this->template contains<T>(bounds, index...);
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
    constexpr Element kind = Glue::kOp.tensors[T].element;
    inside = inside && (!kOptional<T> || slots[T].present);
    if constexpr (!is_floating(kind)) {
      using Integer = Stored<dtype_in_call(kind, DType::float32)>;
      return this->template load<Integer, T>(T, inside, index...);
    } else if constexpr (!Of<T>::kDerived) {
      return Real(load_real<T>(T, inside, index...));
    } else if constexpr (kGradients) {
      return Load<Value, Sink>{{value<T>(T, Of<T>::kDot, inside, true, index...)},
                               this->template sink<T>(index...),
                               bool(inside & slots[Of<T>::kResult].present)};
    } else {
      Dual<Value, 1> x(value<T>(T, Of<T>::kDot, inside, true, index...));
      x.tangents[0] = seed<T>(inside, index...);
      return x;
    }
  }

  // The incoming gradient of an output T, or the tangent of an input T.
  template <int T>
  OP_FN Slope<Value> seed(bool inside, auto... index) const {
    const bool given = slots[Of<T>::kSeed].present;
    bool live = given;
    if constexpr (kSecondOrder) live = live || slots[Of<T>::kSeedDot].present;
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
    inside = inside && loop.adds_terms();
    if constexpr (kWritten<T>) {
      this->template sink<T>(index...).add(inside, written(contribution(term)));
    } else if constexpr (kGradients && Of<T>::kDerived && !Constant<Term>) {
      term.propagate(seed<T>(inside, index...));
    }
  }

  // Sets an element of output T that belongs to this thread.
  template <int T>
  OP_FN void store(const Total& total, auto... index) const {
    constexpr int slot = Of<T>::kResult;
    F sum = written(total);
    if constexpr (kChunked) {
      sum = sum_over_lanes(sum, loop.share.lanes);
      if (loop.share.first > 0) return;
    }
    with_storage<F>(dtype_of<T>(slot), [&]<class S>(S) {
      *this->template address<S, T>(slot, index...) = static_cast<S>(sum);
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
      return slots[slot].dtype;
    }
  }

  template <int T>
  OP_FN F load_real(int slot, bool inside, auto... index) const {
    F result = 0;
    with_storage<F>(dtype_of<T>(slot), [&]<class S>(S) {
      result = static_cast<F>(this->template load<S, T>(slot, inside, index...));
    });
    return result;
  }

  template <int T>
  OP_FN Value value(int slot, [[maybe_unused]] int dot_slot, bool inside, bool given,
                    auto... index) const {
    Value result(load_real<T>(slot, inside && given, index...));
    if constexpr (kSecondOrder) {
      const bool live = inside && slots[dot_slot].present;
      result.tangents[0] = {load_real<T>(dot_slot, live, index...), live};
    }
    return result;
  }
};

}  // namespace opsmith::detail::derived
