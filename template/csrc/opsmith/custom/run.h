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

struct Zeroing {
  bool outputs;
  bool gradients;

  void apply(const Launch& launch) const {
    if (launch.pass == Pass::forward ? outputs : gradients) zero_results(launch);
  }
};

template <class Glue>
void run_custom(const Launch& launch, const typename Glue::Params& params, Zeroing zeroing) {
  as_current(launch, [&] {
    zeroing.apply(launch);
    with_real_type<Glue>(launch.dtype, [&]<class T>(T) {
      if (launch.pass == Pass::forward) {
        forward(Glue::template forward_arguments<T>(launch, params));
      } else if constexpr (requires {
                             backward(Glue::template backward_arguments<T>(launch, params));
                           }) {
        backward(Glue::template backward_arguments<T>(launch, params));
      } else {
        fail(
            "there is no backward for this device. Write backward(const Backward<T>&) beside "
            "forward, or backward(op) in derivatives.py.");
      }
    });
  });
}

// Offers a derived op's call to its fast path, if it has one. Returns whether that took it.
template <class Glue>
bool run_fast_path(const Launch& launch, const typename Glue::Params& params, Zeroing zeroing) {
  const auto offer = [&](const auto& path) {
    const char* setting = std::getenv("OPSMITH_FAST_PATHS");
    if (setting && std::string_view(setting) == "0") return false;
    zeroing.apply(launch);
    return path();
  };
  bool taken = false;
  with_real_type<Glue>(launch.dtype, [&]<class T>(T) {
    if constexpr (requires { fast_forward(Glue::template forward_arguments<T>(launch, params)); }) {
      if (launch.pass == Pass::forward) {
        taken = offer(
            [&] { return fast_forward(Glue::template forward_arguments<T>(launch, params)); });
      }
    }
    if constexpr (requires {
                    fast_backward(Glue::template backward_arguments<T>(launch, params));
                  }) {
      const auto reads = launch.buffers.begin();
      const auto present = [](const Buffer& grad) { return grad.present; };
      if (launch.pass == Pass::backward &&
          std::all_of(reads + Glue::kOp.inputs, reads + launch.reads, present)) {
        taken = offer(
            [&] { return fast_backward(Glue::template backward_arguments<T>(launch, params)); });
      }
    }
  });
  return taken;
}

}  // namespace opsmith::detail
