// Calls the user's hand-written host functions, for either device.
#pragma once

#include <cstdlib>
#include <string_view>

#include "opsmith/custom/context.h"

namespace opsmith::detail {

// Calls body(T{}) for the call's dtype, among those that the op is built for.
template <class Glue, class Body>
void with_real_type(DType dtype, const Body& body) {
  static_for<4>([&](auto index) {
    constexpr DType D = static_cast<DType>(decltype(index)::value);
    constexpr bool built = Glue::kOp.dtypes.has(D);
    if constexpr (built) {
      if (dtype == D) body(Stored<D>{});
    }
  });
}

// The functions that the user has written. An op with no gradients has no Backward.
template <class Glue, class T>
concept HasBackward =
    requires(const Launch& launch) { backward(Glue::template backward_arguments<T>(launch, {})); };

template <class Glue, class T>
concept HasFastForward = requires(const Launch& launch) {
  fast_forward(Glue::template forward_arguments<T>(launch, {}));
};

template <class Glue, class T>
concept HasFastBackward = requires(const Launch& launch) {
  fast_backward(Glue::template backward_arguments<T>(launch, {}));
};

struct Zeroing {
  bool outputs;
  bool gradients;

  void apply(const Launch& launch) const {
    if (launch.pass == Pass::forward ? outputs : gradients) zero_results(launch);
  }
};

template <class Glue, class T>
void run_custom_as(const Launch& launch, const typename Glue::Params& params) {
  if (launch.pass == Pass::forward) {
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

inline bool fast_paths_enabled() {
  const char* setting = std::getenv("OPSMITH_FAST_PATHS");
  return !setting || std::string_view(setting) != "0";
}

template <class Glue, class T>
bool run_fast_path_as(const Launch& launch, const typename Glue::Params& params, Zeroing zeroing) {
  if constexpr (HasFastForward<Glue, T>) {
    if (launch.pass == Pass::forward && fast_paths_enabled()) {
      zeroing.apply(launch);
      return fast_forward(Glue::template forward_arguments<T>(launch, params));
    }
  }
  if constexpr (HasFastBackward<Glue, T>) {
    // A fast path may count on every incoming gradient.
    const auto reads = launch.buffers.begin();
    const auto present = [](const Buffer& grad) { return grad.present; };
    if (launch.pass == Pass::backward && fast_paths_enabled() &&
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

}  // namespace opsmith::detail
