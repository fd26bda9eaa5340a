// One element of each pass of a pointwise op: the user's function, run on the right numbers.
#pragma once

#include "opsmith/autodiff/evaluation.h"

namespace opsmith::detail::pointwise {

template <class Slots>
constexpr int kDirections = Slots::kGradients ? Slots::kWrites : 1;

template <class Slots>
using RealOf = std::conditional_t<Slots::kPass == Pass::forward, typename Slots::Value,
                                  Dual<typename Slots::Value, kDirections<Slots>>>;

template <class Glue, Pass P, class F, class Slots = PassSlots<Glue, P, F>>
struct Kernel : Evaluation<Glue, P, F, RealOf<Slots>, kDirections<Slots>> {
  // Fills the cells that the pass writes from those that it reads.
  OP_FN void run(const typename Slots::Params& params) {
    Glue::template run<RealOf<Slots>>(*this, params);
    if constexpr (Slots::kGradients) {
      OP_UNROLL
      for (int i = 0; i < Slots::kWrites; ++i)
        this->cells[Slots::kReads + i].real = written_value(this->gradients[i]);
    }
  }
};

}  // namespace opsmith::detail::pointwise
