// One element of each pass of an op whose tensors broadcast, as its function's numbers.
#pragma once

#include "opsmith/autodiff/passes.h"

namespace opsmith::detail {

// One value of any element type. Only the member in use survives compilation.
template <class F>
struct Cell {
  F real;
  std::int32_t narrow;
  Index wide;

  template <class L>
  OP_FN L& as() {
    if constexpr (std::is_same_v<L, F>) {
      return real;
    } else if constexpr (std::is_same_v<L, Index>) {
      return wide;
    } else {
      return narrow;
    }
  }
};

// The element of each of a pass's tensors.
template <class Glue, Pass P, class F>
struct Cells : PassSlots<Glue, P, F> {
  using Slots = PassSlots<Glue, P, F>;

  // A slot's dtype in a call whose floating dtype is `call`.
  static constexpr DType dtype_in(int slot, DType call) {
    return Glue::kOp.tensors[Slots::kSpec.tensors[slot].like].dtype_in(call);
  }
  // The type that a loop holds a slot's element in.
  template <int S>
  using LaneOf =
      Stored<compute_dtype(dtype_in(S, sizeof(F) == 8 ? DType::float64 : DType::float32))>;

  Cell<F> cells[Slots::kSlots];
  std::uint64_t present;  // a bit for each slot that is read

  template <int S>
  OP_FN LaneOf<S>& at() {
    return cells[S].template as<LaneOf<S>>();
  }
  template <int S>
  OP_FN LaneOf<S> at() const {
    return const_cast<Cells*>(this)->template at<S>();
  }
};

// Gives the user's function its inputs as numbers of type Real, and takes its outputs. In a reverse
// pass, Real's first directions are those of the gradients. The pass's own Value has none.
template <class Glue, Pass P, class F, class Real, int Directions>
struct Evaluation : Cells<Glue, P, F> {
  using Base = Cells<Glue, P, F>;
  using Base::cells, Base::kGradients, Base::kReads, Base::kSecondOrder, Base::kSeeds;
  using typename Base::Value;
  template <int T>
  using Of = typename Base::template Of<T>;
  static constexpr bool kHasTangents = !std::is_same_v<Real, Value>;

  Slope<Value> gradients[Directions];

  template <int T>
  OP_FN auto input(Slot<T>) {
    constexpr bool optional = Glue::kOp.tensors[T].optional;
    auto value = required_input<T>();
    if constexpr (optional) {
      return Optional<decltype(value)>{value, has(T)};
    } else {
      return value;
    }
  }

  template <int T, class Y>
  OP_FN void output(Slot<T>, const Y& y) {
    if constexpr (P == Pass::forward) {
      this->template at<T>() = static_cast<typename Base::template LaneOf<T>>(y);
    } else if constexpr (Of<T>::kDerived && kHasTangents && kGradients) {
      const Slope<Value> grad = seed<T>();
      OP_UNROLL
      for (int i = 0; i < Directions; ++i) add_product(gradients[i], grad, y.tangents[i]);
    } else if constexpr (Of<T>::kDerived && kHasTangents) {
      cells[Of<T>::kResult].real = written_value(y.tangents[0]);
    }
  }

 private:
  OP_FN bool has(int slot) const { return this->present >> slot & 1; }

  OP_FN auto loader() const {
    return [this](int slot) { return cells[slot].real; };
  }

  template <int T>
  OP_FN auto required_input() {
    constexpr DType dtype = Base::dtype_in(T, DType::float32);
    constexpr bool floating = is_floating(dtype);
    if constexpr (dtype == DType::boolean) {
      return cells[T].narrow != 0;
    } else if constexpr (!floating) {
      return this->template at<T>();
    } else if constexpr (!Of<T>::kDerived) {
      return Real(cells[T].real);
    } else {
      Real x(
          Base::template value<T, Of<T>::kDot>(loader(), [this](int slot) { return has(slot); }));
      if constexpr (kHasTangents && kGradients) {
        x.tangents[Of<T>::kResult - kReads] = 1;
      } else if constexpr (kHasTangents) {
        x.tangents[0] = seed<T>();
      }
      return x;
    }
  }

  // A lone first-order seed is never absent, or may as well be 0.
  template <int T>
  OP_FN Slope<Value> seed() const {
    return Base::template seed<T>(
        loader(), [this](int slot) { return (!kSecondOrder && kSeeds == 1) || has(slot); });
  }
};

}  // namespace opsmith::detail
