// One element of each pass of a pointwise op: the user's function, run on the right numbers.
#pragma once

#include "opsmith/declaration.h"
#include "opsmith/math/functions.h"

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

// How many of the tensors in [first, last) are differentiable.
constexpr int differentiable(const Declaration& op, int first, int last) {
  int count = 0;
  for (int i = first; i < last; ++i) count += op.tensors[i].differentiable;
  return count;
}

// A pass's slots are its tensors, in its schema's order. After the inputs (x), they are:
//
//   pass              reads                            writes
//   forward                                            y
//   backward          grad y                           grad x
//   tangent           tangent x                        tangent y
//   backward_tangent  grad y, dot x, dot grad y        dot grad x
//   tangent_tangent   tangent x, dot x, dot tangent x  dot tangent y
template <class Glue, Pass P, class F>
struct Kernel {
  using Params = typename Glue::Params;
  using Float = F;

  static constexpr Pass kPass = P;
  static constexpr int kInputs = Glue::kOp.inputs;
  static constexpr int kOutputs = Glue::kOp.outputs;
  static constexpr int kX = differentiable(Glue::kOp, 0, kInputs);
  static constexpr int kY = differentiable(Glue::kOp, kInputs, kInputs + kOutputs);
  static constexpr bool kGradients = writes_gradients(P);
  static constexpr bool kSecondOrder = P >= Pass::backward_tangent;
  static constexpr int kSeeds = P == Pass::forward ? 0 : kGradients ? kY : kX;
  static constexpr int kReads = kInputs + kSeeds + (kSecondOrder ? kX + kSeeds : 0);
  static constexpr int kWrites = P == Pass::forward ? kOutputs : kGradients ? kX : kY;
  static constexpr int kSlots = kReads + kWrites;

  static constexpr Element element(int slot) {
    if (slot < kInputs || P == Pass::forward) return Glue::kOp.tensors[slot].element;
    return Element::real;
  }
  template <int S>
  using LaneOf = Lane<element(S), F>;

  using Value = std::conditional_t<kSecondOrder, Dual<Plain<F>, 1>, Plain<F>>;
  using Real = std::conditional_t<P == Pass::forward, Plain<F>, Dual<Value, kGradients ? kX : 1>>;

  Cell<F> cells[kSlots];
  std::uint64_t present;  // a bit for each slot that is read
  Slope<Value> gradients[kGradients ? kX : 1];

  // Fills the cells that the pass writes from those that it reads.
  OP_FN void run(const Params& params) {
    Glue::template run<Real>(*this, params);
    if constexpr (kGradients) {
      OP_UNROLL
      for (int i = 0; i < kX; ++i) cells[kReads + i].real = derivative(gradients[i]);
    }
  }

  template <int I>
  OP_FN auto input(Slot<I>) {
    constexpr bool optional = Glue::kOp.tensors[I].optional;
    const auto value = required_input<I>();
    if constexpr (optional) {
      return Optional<std::remove_const_t<decltype(value)>>{value, has(I)};
    } else {
      return value;
    }
  }

  template <int I, class T>
  OP_FN void output(Slot<I>, const T& y) {
    constexpr int position = differentiable(Glue::kOp, kInputs, I);
    constexpr bool has_gradient = Glue::kOp.tensors[I].differentiable;
    if constexpr (P == Pass::forward) {
      cells[I].template as<LaneOf<I>>() = static_cast<LaneOf<I>>(y);
    } else if constexpr (has_gradient && kGradients) {
      const Slope<Value> grad = seed(position);
      OP_UNROLL
      for (int i = 0; i < kX; ++i) add_product(gradients[i], grad, y.tangents[i]);
    } else if constexpr (has_gradient) {
      cells[kReads + position].real = derivative(y.tangents[0]);
    }
  }

 private:
  OP_FN bool has(int slot) const { return present >> slot & 1; }

  template <int I>
  OP_FN auto required_input() {
    constexpr Element kind = element(I);
    constexpr bool has_gradient = Glue::kOp.tensors[I].differentiable;
    constexpr int position = differentiable(Glue::kOp, 0, I);
    if constexpr (kind == Element::boolean) {
      return cells[I].narrow != 0;
    } else if constexpr (!is_floating(kind)) {
      return cells[I].template as<LaneOf<I>>();
    } else if constexpr (P == Pass::forward || !has_gradient) {
      return Real(cells[I].real);
    } else {
      Real x(value(I, kInputs + kSeeds + position));
      if constexpr (kGradients) {
        x.tangents[position] = 1;
      } else {
        x.tangents[0] = seed(position);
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
  OP_FN Slope<Value> seed(int position) const {
    const int slot = kInputs + position;
    const int dot_slot = slot + kSeeds + kX;
    if constexpr (kSecondOrder) {
      return {value(slot, dot_slot), has(slot) || has(dot_slot)};
    } else {
      return {value(slot, dot_slot), kSeeds == 1 || has(slot)};
    }
  }

  static OP_FN F derivative(const Slope<Value>& slope) {
    if constexpr (kSecondOrder) {
      const Slope<Plain<F>> dot = slope.value.tangents[0];
      return slope.live & dot.live ? dot.value.raw : F(0);
    } else {
      return slope.live ? slope.value.raw : F(0);
    }
  }
};

// Calls body(std::type_identity<Kernel>) for the kernel that serves a pass and a dtype.
template <class Glue, class Body>
void with_kernel(Pass pass, DType dtype, const Body& body) {
  constexpr bool doubles = Glue::kOp.dtypes.has(DType::float64);
  constexpr bool floats = Glue::kOp.dtypes.has(DType::float32) || Glue::kOp.dtypes.has_16_bit();
  constexpr int passes = differentiable(Glue::kOp, 0, Glue::kOp.inputs) ? 5 : 1;
  static_for<passes>([&](auto index) {
    constexpr Pass P = static_cast<Pass>(decltype(index)::value);
    if (pass != P) return;
    if constexpr (doubles) {
      if (dtype == DType::float64) return body(std::type_identity<Kernel<Glue, P, double>>{});
    }
    if constexpr (floats) {
      body(std::type_identity<Kernel<Glue, P, float>>{});
    }
  });
}

}  // namespace opsmith::detail::pointwise
