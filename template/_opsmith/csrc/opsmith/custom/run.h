// Calls a custom op's forward() or backward(), for either device.
#pragma once

#include "opsmith/core/handwritten.h"

namespace opsmith::detail {

// An op with no gradients has no Backward.
template <class Glue, class T>
concept HasBackward =
    requires(const Launch& launch) { backward(Glue::template backward_arguments<T>(launch, {})); };

template <class Glue, class T>
void run_custom_as(const Launch& launch, const typename Glue::Params& params) {
  if (launch.pass.kind == Pass::forward) {
    forward(Glue::template forward_arguments<T>(launch, params));
  } else if constexpr (HasBackward<Glue, T>) {
    backward(Glue::template backward_arguments<T>(launch, params));
  } else {
    fail(
        "there is no backward for this device. Write backward(const Backward<T>&) beside forward, "
        "or backward(op) in derivatives.py.");
  }
}

template <class Glue>
void run_custom(const Launch& launch, const typename Glue::Params& params, Zeroing zeroing) {
  as_current(launch, [&] {
    zeroing.apply(launch);
    with_real_type<Glue>(launch.dtype, [&]<class T>(T) { run_custom_as<Glue, T>(launch, params); });
  });
}

}  // namespace opsmith::detail
