#include "opsmith/host/rows.h"

namespace opsmith::detail {

RowsCall::RowsCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs,
                   Along along, Index vmapped, const RowFacts& facts)
    : AlongCall(op, pass, inputs, along, vmapped), facts_(facts) {
  for (int i = op.inputs; facts.has_max && length() == 0 && !is_saved(i); ++i) {
    if (op.tensors[i].per_row) fail("an empty row has no maximum or minimum");
  }
  read_inputs();
}

// A bit for each dimension outside the row in which the tensor is broadcast.
unsigned RowsCall::broadcast_dims(const Spread& spread) const {
  unsigned dims = 0;
  for (int dim = 0; dim < rank(); ++dim)
    dims |= unsigned{!is_along(dim) && spread.sizes[dim] < shape_[dim]} << dim;
  return dims;
}

Launch RowsCall::prepare_launch() {
  Launch launch = Call::prepare_launch();
  const int slots = pass_.slots;
  std::vector<Spread> spreads = spread(launch);

  // The kernel sums over the dimensions in which all broadcast gradients are broadcast.
  const auto can_sum = [&](int slot) {
    return slot >= launch.reads && launch.buffers[slot].present &&
           !op_.tensors[like(slot)].per_row && broadcast_dims(spreads[slot]) != 0;
  };
  unsigned summed = ~0u;
  for (int slot = 0; slot < slots; ++slot)
    summed &= can_sum(slot) ? broadcast_dims(spreads[slot]) : ~0u;

  // Where the position matters, a row's elements keep their own order.
  Order along = dims_of(true), outer = dims_of(false);
  if (facts_.uses_position) std::sort(along.rbegin(), along.rend());
  std::stable_partition(outer.begin(), outer.end(), [&](int dim) { return summed >> dim & 1; });

  const auto arrange = [&](bool makes_all_whole) {
    for (int slot = 0; slot < slots; ++slot) {
      if (!launch.buffers[slot].present) continue;
      Spread& own = spreads[slot];
      const bool is_result = slot >= launch.reads, stays_summed = !makes_all_whole && can_sum(slot);
      Shape shape(own.sizes, own.sizes + rank() + 1);
      for (int dim : outer) {
        if (makes_all_whole || (is_result && !(stays_summed && summed >> dim & 1)))
          shape[dim] = shape_[dim];
      }
      bool fits = !makes_all_whole;
      for (std::size_t i = 1; i < along.size(); ++i) fits &= continues(own, along[i - 1], along[i]);
      for (int dim : along) {
        if (!op_.tensors[like(slot)].per_row && (is_result || !fits)) shape[dim] = shape_[dim];
      }
      if (!fits || !std::equal(shape.begin(), shape.end(), own.sizes))
        detour(slot, shape, along, outer, launch.buffers[slot], own);
    }
    return merge(outer, spreads);
  };
  Runs runs = arrange(false);
  if (runs.starts.size() > 3) runs = arrange(true);

  views_.assign(slots, {{1, 1, 1, 1}, {}});
  for (int slot = 0; slot < slots; ++slot) {
    auto& [sizes, strides] = views_[slot];
    const Spread& own = spreads[slot];
    const bool per_row = op_.tensors[like(slot)].per_row;
    sizes[0] = per_row ? own.sizes[rank()] : length();
    strides[0] = own.strides[per_row || along.empty() ? rank() : along[0]];
    for (std::size_t i = 0; i < runs.starts.size(); ++i)
      sizes[i + 1] = runs.counts[i], strides[i + 1] = own.strides[runs.starts[i]];
    Buffer& buffer = launch.buffers[slot];
    buffer.rank = 4, buffer.sizes = sizes.data(), buffer.strides = strides.data();
  }
  return launch;
}

}  // namespace opsmith::detail
