// One element of each pass of a pointwise op: the user's function, run on the right numbers.
#pragma once

#include "opsmith/autodiff/passes.h"

namespace opsmith::detail::pointwise {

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

template <class Glue, Pass P, class F>
struct Kernel : PassSlots<Glue, P, F> {
  using Base = PassSlots<Glue, P, F>;
  using Base::kGradients, Base::kReads, Base::kSecondOrder, Base::kSeeds, Base::kSlots,
      Base::kWrites;
  using typename Base::Value;
  using Real =
      std::conditional_t<P == Pass::forward, Plain<F>, Dual<Value, kGradients ? kWrites : 1>>;
  template <int T>
  using Of = typename Base::template Of<T>;

  // A slot's dtype in a call whose floating dtype is `call`.
  static constexpr DType dtype_in(int slot, DType call) {
    return Glue::kOp.tensors[Base::kSpec.tensors[slot].like].dtype_in(call);
  }
  // The type that a loop holds a slot's element in.
  template <int S>
  using LaneOf =
      Stored<compute_dtype(dtype_in(S, sizeof(F) == 8 ? DType::float64 : DType::float32))>;

  Cell<F> cells[kSlots];
  std::uint64_t present;  // a bit for each slot that is read
  Slope<Value> gradients[kGradients ? kWrites : 1];

  // Fills the cells that the pass writes from those that it reads.
  OP_FN void run(const typename Base::Params& params) {
    Glue::template run<Real>(*this, params);
    if constexpr (kGradients) {
      OP_UNROLL
      for (int i = 0; i < kWrites; ++i) cells[kReads + i].real = written_value(gradients[i]);
    }
  }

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
      cells[T].template as<LaneOf<T>>() = static_cast<LaneOf<T>>(y);
    } else if constexpr (Of<T>::kDerived && kGradients) {
      const Slope<Value> grad = seed<T>();
      OP_UNROLL
      for (int i = 0; i < kWrites; ++i) add_product(gradients[i], grad, y.tangents[i]);
    } else if constexpr (Of<T>::kDerived) {
      cells[Of<T>::kResult].real = written_value(y.tangents[0]);
    }
  }

 private:
  OP_FN bool has(int slot) const { return present >> slot & 1; }

  OP_FN auto loader() const {
    return [this](int slot) { return cells[slot].real; };
  }

  template <int T>
  OP_FN auto required_input() {
    constexpr DType dtype = dtype_in(T, DType::float32);
    constexpr bool floating = is_floating(dtype);
    if constexpr (dtype == DType::boolean) {
      return cells[T].narrow != 0;
    } else if constexpr (!floating) {
      return cells[T].template as<LaneOf<T>>();
    } else if constexpr (!Of<T>::kDerived) {
      return Real(cells[T].real);
    } else {
      Real x(
          Base::template value<T, Of<T>::kDot>(loader(), [this](int slot) { return has(slot); }));
      if constexpr (kGradients) {
        x.tangents[Of<T>::kResult - kReads] = 1;
      } else {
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

}  // namespace opsmith::detail::pointwise
