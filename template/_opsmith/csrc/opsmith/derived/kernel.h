// What a load and an add mean in each pass of a gather or a scatter.
#pragma once

#include "opsmith/derived/memory.h"
#include "opsmith/autodiff/tree.h"

namespace opsmith::detail::derived {

template <class Glue, Pass P, class F, class Variant>
struct Kernel : Memory<Glue, P, F, Variant> {
  using Base = Memory<Glue, P, F, Variant>;
  using Base::Base, Base::loop, Base::slots;
  using Base::kChunked, Base::kGradients, Base::kSecondOrder;
  using typename Base::Sink, typename Base::Value;
  using Real = Plain<F>;
  template <int T>
  using Of = typename Base::template Of<T>;

  template <int T>
  static constexpr bool kOptional = Glue::kOp.tensors[T].optional;

  mutable bool in_range = true;

  // Whether an index may be used. The CPU raises at once. The GPU skips the access and asserts
  // when the element is done, because a way out of a loop would keep it from unrolling.
  template <int T, class Shape, class... I>
  OP_FN bool check(const Shape& bounds, I... index) const {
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
  template <int T, class... I>
  OP_FN auto read(bool inside, I... index) const {
    constexpr DType dtype = Glue::kOp.tensors[T].dtype_in(DType::float32);
    constexpr bool floating = is_floating(dtype);
    inside = inside && (!kOptional<T> || slots[T].present);
    if constexpr (!floating) {
      using Integer = Stored<dtype>;
      return this->template load<Integer, T>(T, inside, index...);
    } else if constexpr (!Of<T>::kDerived) {
      return Real(load_real<T>(T, inside, index...));
    } else if constexpr (kGradients) {
      return internal::Load<Value, Sink>{value<T>(inside, index...),
                                         this->template sink<T>(index...),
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
  OP_FN void scatter([[maybe_unused]] Term term, bool inside, I... index) const {
    inside = inside && loop.adds_terms();
    if constexpr (kWritten<T>) {
      this->template sink<T>(index...).add(inside, contribution(term));
    } else if constexpr (kGradients && Of<T>::kDerived && !Constant<Term>) {
      term.propagate(seed<T>(inside, index...));
    }
  }

  // Sets an element of output T that belongs to this thread.
  template <int T, class... I>
  OP_FN void store(F sum, I... index) const {
    constexpr int slot = Of<T>::kResult;
    if constexpr (kChunked) {
      sum = sum_over_lanes(sum, loop.share.lanes);
      if (loop.share.first > 0) return;
    }
    with_storage<F>(dtype_of<T>(slot), [&]<class S>(S) {
      *this->template address<S, T>(slot, index...) = static_cast<S>(sum);
    });
  }

 private:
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
    with_storage<F>(dtype_of<T>(slot), [&]<class S>(S) {
      result = static_cast<F>(this->template load<S, T>(slot, inside, index...));
    });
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
