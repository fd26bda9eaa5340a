// A pointwise op's CPU loop, over one tile.
#pragma once

#include "opsmith/core/vectorise.h"
#include "opsmith/pointwise/element.h"
#include "opsmith/pointwise/tiles.h"

namespace opsmith::detail::pointwise {

template <class K>
void tile_loop(void* const* slot_arrays, Index count, std::uint64_t present, const void* erased) {
  const auto loop = [=] {
    // Local copies, which no store can alias.
    const auto params = *static_cast<const typename K::Params*>(erased);
    void* arrays[K::kSlots];
    static_for<K::kSlots>([&](auto slot) { arrays[slot] = slot_arrays[slot]; });
    const Index end = count;
    const std::uint64_t present_slots = present;
    OP_SIMD
    for (Index i = 0; i < end; ++i) {
      K kernel;
      kernel.present = present_slots;
      static_for<K::kReads>([&](auto slot) {
        using L = typename K::template LaneOf<slot>;
        kernel.cells[slot].template as<L>() = static_cast<const L*>(arrays[slot])[i];
      });
      kernel.run(params);
      static_for<K::kWrites>([&](auto result) {
        constexpr int slot = K::kReads + result;
        using L = typename K::template LaneOf<slot>;
        static_cast<L*>(arrays[slot])[i] = kernel.cells[slot].template as<L>();
      });
    }
  };
  // Each instruction set is compiled apart, so second order makes do with one.
  if constexpr (K::kSecondOrder) {
    run_baseline(loop);
  } else {
    vectorised(loop);
  }
}

template <class Glue>
void launch_cpu(const Launch& launch, const typename Glue::Params& params) {
  with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
    using K = Kernel<Glue, Known::value, F>;
    for (const Sweep& sweep : plan_sweeps(launch)) run_tiles(sweep, tile_loop<K>, &params);
  });
}

}  // namespace opsmith::detail::pointwise
