// Numbers with derivatives as plain floats, which is how a scan carries them from step to step.
//
// A dead slope is kept as -0, and a live one never is. So no flag needs a place of its own.
#pragma once

#include "opsmith/autodiff/functions.h"

namespace opsmith::detail::scan {

using namespace autodiff;

// sum += a * b, where `sum` began as a dead slope. On a GPU that is one predicated instruction. No
// state depends on it, so it may be fused.
template <class V>
OP_FN void accumulate(Slope<V>& sum, const Slope<V>& a, const Slope<V>& b) {
  if constexpr (kGpu && Constant<V>) {
    const bool live = a.live & b.live;
    sum = {live ? V(::fma(a.value.raw, b.value.raw, sum.value.raw)) : sum.value,
           bool(sum.live | live)};
  } else {
    add_product(sum, a, b);
  }
}

// The same for a term that began so too. If it is dead it is still -0, which adds nothing.
template <class V>
OP_FN void add_slope(Slope<V>& sum, const Slope<V>& term) {
  sum = {sum.value + term.value, bool(sum.live | term.live)};
}

// How many floats a number takes. A Dual has one direction here.
template <class Number>
constexpr int kFloats = 1 << Number::kOrder;

template <class F>
OP_FN void encode(const Plain<F>& x, F* floats) {
  floats[0] = x.raw;
}

template <class F>
OP_FN void decode(Plain<F>& x, const F* floats) {
  x.raw = floats[0];
}

template <class F>
OP_FN void encode(const Slope<Plain<F>>& slope, F* floats) {
  floats[0] = choose(slope.live, Plain<F>(slope.value.raw + F{0}), Plain<F>(-0.0)).raw;
}

template <class F>
OP_FN void decode(Slope<Plain<F>>& slope, const F* floats) {
  slope = {floats[0],
           __builtin_bit_cast(BitsOf<F>, floats[0]) != std::numeric_limits<BitsOf<F>>::min()};
}

template <class F>
OP_FN void encode(const Slope<Dual<Plain<F>, 1>>& slope, F* floats) {
  const Slope<Plain<F>>& dot = slope.value.tangents[0];
  encode(Slope<Plain<F>>(slope.value.value, slope.live), floats);
  encode(Slope<Plain<F>>(dot.value, slope.live && dot.live), floats + 1);
}

template <class F>
OP_FN void decode(Slope<Dual<Plain<F>, 1>>& slope, const F* floats) {
  Slope<Plain<F>> first;
  decode(first, floats);
  slope = {first.value, first.live};
  decode(slope.value.tangents[0], floats + 1);
}

template <class V, class F>
OP_FN void encode(const Dual<V, 1>& x, F* floats) {
  encode(x.value, floats);
  encode(x.tangents[0], floats + kFloats<V>);
}

template <class V, class F>
OP_FN void decode(Dual<V, 1>& x, const F* floats) {
  decode(x.value, floats);
  decode(x.tangents[0], floats + kFloats<V>);
}

}  // namespace opsmith::detail::scan
