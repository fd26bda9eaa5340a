// The tensors and the numbers of each pass of an op whose derivatives are derived.
#pragma once

#include "opsmith/declaration.h"
#include "opsmith/math/functions.h"

namespace opsmith::detail {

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
//
// The first group read are the seeds. Second order is the same pass, on values that carry a dot.
template <class Glue, Pass P, class F>
struct PassSlots {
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

  // The slots that belong to the declared tensor T, in the passes where they exist.
  template <int T>
  struct Of {
    static constexpr bool kDerived = P != Pass::forward && Glue::kOp.tensors[T].differentiable;
    static constexpr int kPosition = differentiable(Glue::kOp, T < kInputs ? 0 : kInputs, T);
    static constexpr int kSeed = kInputs + kPosition;
    static constexpr int kDot = kSeed + kSeeds;
    static constexpr int kSeedDot = kDot + kX;
    static constexpr int kResult = P == Pass::forward ? T : kReads + kPosition;
  };

  using Value = std::conditional_t<kSecondOrder, Dual<Plain<F>, 1>, Plain<F>>;
};

// What a pass writes of a derivative: itself at first order, and its dot at second.
template <class F>
OP_FN Slope<Plain<F>> written_part(const Slope<Plain<F>>& slope) {
  return slope;
}

template <class F>
OP_FN Slope<Plain<F>> written_part(const Slope<Dual<Plain<F>, 1>>& slope) {
  return {slope.value.tangents[0].value, slope.live && slope.value.tangents[0].live};
}

template <class V>
OP_FN auto written_value(const Slope<V>& slope) {
  auto part = written_part(slope);
  return part.live ? part.value.raw : 0;
}

// Calls body(pass, F{}) with the pass as a constant, and the type to compute in.
template <class Glue, class Body>
void with_pass(Pass pass, DType dtype, const Body& body) {
  constexpr bool doubles = Glue::kOp.dtypes.has(DType::float64);
  constexpr bool floats = Glue::kOp.dtypes.has(DType::float32) || Glue::kOp.dtypes.has_16_bit();
  constexpr int passes = differentiable(Glue::kOp, 0, Glue::kOp.inputs) ? 5 : 1;
  static_for<passes>([&](auto index) {
    using Known = std::integral_constant<Pass, static_cast<Pass>(decltype(index)::value)>;
    if (pass != Known::value) return;
    if constexpr (doubles) {
      if (dtype == DType::float64) return body(Known{}, double{});
    }
    if constexpr (floats) body(Known{}, float{});
  });
}

}  // namespace opsmith::detail
