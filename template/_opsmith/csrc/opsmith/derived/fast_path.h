// Offers a call to the user's fast_forward() or fast_backward(), for either device.
#pragma once

#include <cstdlib>
#include <string_view>

#include "opsmith/core/handwritten.h"

namespace opsmith::detail::derived {

template <class Glue, class T>
concept HasFastForward = requires(const Launch& launch) {
  fast_forward(Glue::template forward_arguments<T>(launch, {}));
};

template <class Glue, class T>
concept HasFastBackward = requires(const Launch& launch) {
  fast_backward(Glue::template backward_arguments<T>(launch, {}));
};

inline bool fast_paths_enabled() {
  const char* setting = std::getenv("OPSMITH_FAST_PATHS");
  return !setting || std::string_view(setting) != "0";
}

template <class Glue, class T>
bool run_fast_path_as(const Launch& launch, const typename Glue::Params& params, Zeroing zeroing) {
  if constexpr (HasFastForward<Glue, T>) {
    if (launch.pass.kind == Pass::forward && fast_paths_enabled()) {
      zeroing.apply(launch);
      return fast_forward(Glue::template forward_arguments<T>(launch, params));
    }
  }
  if constexpr (HasFastBackward<Glue, T>) {
    // A fast path may count on every incoming gradient.
    const auto reads = launch.buffers.begin();
    const auto present = [](const Buffer& grad) { return grad.present; };
    if (launch.pass.kind == Pass::backward && fast_paths_enabled() &&
        std::all_of(reads + Glue::kOp.inputs, reads + launch.reads, present)) {
      zeroing.apply(launch);
      return fast_backward(Glue::template backward_arguments<T>(launch, params));
    }
  }
  return false;
}

// Offers a derived op's call to its fast path, if it has one. Returns whether that took it.
template <class Glue>
bool run_fast_path(const Launch& launch, const typename Glue::Params& params, Zeroing zeroing) {
  bool taken = false;
  with_real_type<Glue>(launch.dtype, [&]<class T>(T) {
    taken = run_fast_path_as<Glue, T>(launch, params, zeroing);
  });
  return taken;
}

}  // namespace opsmith::detail::derived
