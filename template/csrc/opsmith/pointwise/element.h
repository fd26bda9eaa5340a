// One element of each pass of a pointwise op: the user's function, run on the right numbers.
#pragma once

#include "opsmith/math/passes.h"

namespace opsmith::detail::pointwise {

// The type that a loop holds an element in. Bools are as wide as floats, to vectorise with them.
template <Element E, class F>
using Lane = std::conditional_t<is_floating(E), F,
                                std::conditional_t<E == Element::int64, Index, std::int32_t>>;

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
  using Base::kGradients, Base::kInputs, Base::kReads, Base::kSecondOrder, Base::kSeeds,
      Base::kSlots, Base::kX;
  using typename Base::Value;
  using Real = std::conditional_t<P == Pass::forward, Plain<F>, Dual<Value, kGradients ? kX : 1>>;
  template <int T>
  using Of = typename Base::template Of<T>;

  static constexpr Element element(int slot) {
    if (slot < kInputs || P == Pass::forward) return Glue::kOp.tensors[slot].element;
    return Element::real;
  }
  template <int S>
  using LaneOf = Lane<element(S), F>;

  Cell<F> cells[kSlots];
  std::uint64_t present;  // a bit for each slot that is read
  Slope<Value> gradients[kGradients ? kX : 1];

  // Fills the cells that the pass writes from those that it reads.
  OP_FN void run(const typename Base::Params& params) {
    Glue::template run<Real>(*this, params);
    if constexpr (kGradients) {
      OP_UNROLL
      for (int i = 0; i < kX; ++i) cells[kReads + i].real = written_value(gradients[i]);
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
      for (int i = 0; i < kX; ++i) add_product(gradients[i], grad, y.tangents[i]);
    } else if constexpr (Of<T>::kDerived) {
      cells[Of<T>::kResult].real = written_value(y.tangents[0]);
    }
  }

 private:
  OP_FN bool has(int slot) const { return present >> slot & 1; }

  template <int T>
  OP_FN auto required_input() {
    constexpr Element kind = element(T);
    if constexpr (kind == Element::boolean) {
      return cells[T].narrow != 0;
    } else if constexpr (!is_floating(kind)) {
      return cells[T].template as<LaneOf<T>>();
    } else if constexpr (!Of<T>::kDerived) {
      return Real(cells[T].real);
    } else {
      Real x(value(T, Of<T>::kDot));
      if constexpr (kGradients) {
        x.tangents[Of<T>::kPosition] = 1;
      } else {
        x.tangents[0] = seed<T>();
      }
      return x;
    }
  }

  OP_FN Value value(int slot, [[maybe_unused]] int dot_slot) const {
    Value result(cells[slot].real);
    if constexpr (kSecondOrder) result.tangents[0] = {cells[dot_slot].real, has(dot_slot)};
    return result;
  }

  // An incoming gradient or tangent. A lone first-order one is never absent, or may as well be 0.
  template <int T>
  OP_FN Slope<Value> seed() const {
    bool live = has(Of<T>::kSeed);
    if constexpr (kSecondOrder) {
      live = live || has(Of<T>::kSeedDot);
    } else {
      live = live || kSeeds == 1;
    }
    return {value(Of<T>::kSeed, Of<T>::kSeedDot), live};
  }
};

}  // namespace opsmith::detail::pointwise
