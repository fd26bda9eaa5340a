#include "opsmith/host/steps.h"

namespace opsmith::detail {

StepsCall::StepsCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs,
                     Along along, Index vmapped, int interval, int state_size)
    : AlongCall(op, pass, inputs, along, vmapped),
      saved_numbers_(op.pass_count > 1 ? (length() - 1) / interval * state_size : 0) {
  read_inputs();
}

// Neighbouring threads save the states of neighbouring rows.
Call::Form StepsCall::form(int tensor) const {
  Form found = AlongCall::form(tensor);
  if (is_saved(tensor))
    std::rotate(found.order.begin(), found.order.begin() + 1, found.order.end());
  return found;
}

Launch StepsCall::prepare_launch() {
  Launch launch = Call::prepare_launch();
  std::vector<Spread> spreads = spread(launch);
  const Order time = dims_of(true), rows = dims_of(false);
  Runs runs = merge(rows, spreads);
  if (runs.starts.size() > 3) {
    for (int slot = 0; slot < pass_.slots; ++slot) {
      Shape shape(spreads[slot].sizes, spreads[slot].sizes + rank() + 1);
      for (int dim : rows) shape[dim] = shape_[dim];
      if (launch.buffers[slot].present)
        detour(slot, shape, rows, time, launch.buffers[slot], spreads[slot]);
    }
    runs = merge(rows, spreads);
  }

  views_.assign(pass_.slots, {{1, 1, 1, 1, 1}, {}});
  for (int slot = 0; slot < pass_.slots; ++slot) {
    auto& [sizes, strides] = views_[slot];
    const Spread& own = spreads[slot];
    for (int dim : time) sizes[0] = own.sizes[dim], strides[0] = own.strides[dim];
    for (std::size_t i = 0; i < runs.starts.size(); ++i) {
      if (own.sizes[runs.starts[i]] != 1)
        sizes[i + 1] = runs.counts[i], strides[i + 1] = own.strides[runs.starts[i]];
    }
    sizes[4] = own.sizes[rank()], strides[4] = own.strides[rank()];
    Buffer& buffer = launch.buffers[slot];
    buffer.rank = 5, buffer.sizes = sizes.data(), buffer.strides = strides.data();
  }
  return launch;
}

}  // namespace opsmith::detail
