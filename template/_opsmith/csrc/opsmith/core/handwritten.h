// What running a user's own host function takes: its type T, and zeroed results.
#pragma once

#include "opsmith/core/context.h"

namespace opsmith::detail {

// Calls body(T{}) for the call's dtype, among those that the op is built for.
template <class Glue, class Body>
void with_real_type(DType dtype, const Body& body) {
  for_each_dtype<Glue>([&](auto known) {
    if (dtype == known.value) body(Stored<decltype(known)::value>{});
  });
}

struct Zeroing {
  bool outputs;
  bool gradients;

  void apply(const Launch& launch) const {
    if (launch.pass.reverse ? gradients : outputs) zero_results(launch);
  }
};

}  // namespace opsmith::detail
