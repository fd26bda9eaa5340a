// The tensors and the numbers of each pass of an op whose derivatives are derived.
#pragma once

#include "opsmith/autodiff/functions.h"
#include "opsmith/core/launch.h"
#include "opsmith/core/print.h"
#include "opsmith/core/storage.h"

namespace opsmith {

using namespace autodiff;

namespace autodiff {

// C's printf would read these structs as garbage.
template <class... Values>
  requires(Number<Values> || ...)
OP_FN int printf(const char* format, Values... values) {
  const auto plain = []<class T>(T value) {
    if constexpr (Number<T>) {
      return static_cast<double>(detach(value));
    } else {
      return value;
    }
  };
  return ::printf(format, plain(values)...);
}
using ::printf;

}  // namespace autodiff
}  // namespace opsmith

namespace opsmith::detail {

// A pass's list of tensors, as constants. With x for the differentiable inputs and y for the
// differentiable outputs, the slots after the inputs are:
//
//   pass              seed       dot    seed_dot       written
//   forward                                            y
//   backward          grad y                           grad x
//   tangent           tangent x                        tangent y
//   backward_tangent  grad y     dot x  dot grad y     dot grad x
//   tangent_tangent   tangent x  dot x  dot tangent x  dot tangent y
//
// So second order is the same pass, on values that carry a dot.
template <class Glue, Pass P, class F>
struct PassSlots {
  using Params = typename Glue::Params;
  using Float = F;

  static constexpr PassSpec kSpec = Glue::kOp.pass(P);
  static constexpr Pass kPass = P;
  static constexpr int kInputs = Glue::kOp.inputs;
  static constexpr int kOutputs = Glue::kOp.outputs;
  static constexpr bool kGradients = kSpec.reverse;
  static constexpr bool kSecondOrder = kSpec.order == 2;
  // Each variant of a kernel costs build time, so only the common calls get tuned ones.
  static constexpr bool kCommon = sizeof(F) == 4 && (P == Pass::forward || P == Pass::backward);
  static constexpr int kSeeds = kSpec.count(Role::seed);
  static constexpr int kReads = kSpec.count(Use::read);
  static constexpr int kWrites = kSpec.count(Use::written);
  static constexpr int kSlots = kSpec.slots;

  // The slots that belong to the declared tensor T. Each is -1 in a pass that lacks it.
  template <int T>
  struct Of {
    static constexpr bool kDerived = P != Pass::forward && Glue::kOp.tensors[T].differentiable;
    static constexpr int kSeed = kSpec.slot_of(Role::seed, T);
    static constexpr int kDot = kSpec.slot_of(Role::dot, T);
    static constexpr int kSeedDot = kSpec.slot_of(Role::seed_dot, T);
    static constexpr int kResult =
        kSpec.slot_of(P == Pass::forward ? Role::value : Role::derivative, T);
  };

  using Value = std::conditional_t<kSecondOrder, Dual<Plain<F>, 1>, Plain<F>>;

  // The element in a slot, with its dot at second order. For any slot, load(slot) gives the element
  // and has(slot) whether there is one. Where there is none, the element is 0.
  template <int ValueSlot, int DotSlot, class Load, class Has>
  static OP_FN Value value(const Load& load, [[maybe_unused]] const Has& has) {
    Value result(load(Slot<ValueSlot>{}));
    if constexpr (kSecondOrder) result.tangents[0] = {load(Slot<DotSlot>{}), has(DotSlot)};
    return result;
  }

  // The incoming gradient of an output T, or the tangent of an input T.
  template <int T, class Load, class Has>
  static OP_FN Slope<Value> seed(const Load& load, const Has& has) {
    bool live = has(Of<T>::kSeed);
    if constexpr (kSecondOrder) live = live || has(Of<T>::kSeedDot);
    return {value<Of<T>::kSeed, Of<T>::kSeedDot>(load, has), live};
  }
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
  return choose(part.live, part.value, {}).raw;
}

// Calls body(pass, F{}) with the pass as a constant, and the type to compute in.
template <class Glue, class Body>
void with_pass(const Launch& launch, const Body& body) {
  constexpr bool doubles = Glue::kOp.dtypes.computes_in(DType::float64);
  constexpr bool floats = Glue::kOp.dtypes.computes_in(DType::float32);
  static_for<Glue::kOp.pass_count>([&](auto index) {
    using Known = std::integral_constant<Pass, Glue::kOp.passes[decltype(index)::value].kind>;
    if (launch.pass.kind != Known::value) return;
    if constexpr (doubles) {
      if (launch.dtype == DType::float64) return body(Known{}, double{});
    }
    if constexpr (floats) body(Known{}, float{});
  });
}

}  // namespace opsmith::detail
