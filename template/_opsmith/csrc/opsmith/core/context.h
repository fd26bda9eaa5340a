// What host code can ask of the call in progress, without being handed it.
#pragma once

#include <utility>

#include "opsmith/core/view.h"

namespace opsmith {

// An op's own namespace may define either as false, if its kernels write every element.
inline constexpr bool kZeroOutputs = true;
inline constexpr bool kZeroGradients = true;

namespace detail {

inline thread_local const Launch* current_launch = nullptr;

// Runs `body` as the call in progress. ATen code may call another op meanwhile.
template <class Body>
void as_current(const Launch& launch, const Body& body) {
  struct Restore {
    const Launch* previous;
    ~Restore() { current_launch = previous; }
  } restore{std::exchange(current_launch, &launch)};
  body();
}

inline const Launch& launch_in_progress() {
  if (!current_launch)
    throw std::logic_error("This works only in host code, outside parallel_for.");
  return *current_launch;
}

// Each library defines this for its own device.
void fill_zero(void* data, Index bytes, const Launch& launch);

inline void zero_results(const Launch& launch) {
  for (std::size_t i = launch.reads; i < launch.buffers.size(); ++i) {
    const Buffer& result = launch.buffers[i];
    if (result.data) fill_zero(result.data, result.numel() * size_of(result.dtype), launch);
  }
}

}  // namespace detail

// Raises a RuntimeError that names the op.
[[noreturn]] inline void fail(const std::string& message) {
  detail::launch_in_progress().host.fail(message);
  throw std::logic_error("unreachable");
}

// Says that the result may differ between runs: an error or a warning, if the user of
// torch.use_deterministic_algorithms() asked for one.
inline void nondeterministic() { detail::launch_in_progress().host.nondeterministic(); }

// A zeroed row-major tensor on the call's device, which lives until the call's kernels have run.
template <class T, class... Sizes>
View<T, sizeof...(Sizes)> scratch(Sizes... each) {
  constexpr int rank = sizeof...(Sizes);
  const detail::Launch& launch = detail::launch_in_progress();
  const Index sizes[] = {static_cast<Index>(each)...};
  Index strides[rank];
  Index count = 1;
  for (int dim = rank - 1; dim >= 0; --dim) {
    if (sizes[dim] < 0) fail("a scratch tensor's size should not be negative");
    strides[dim] = std::exchange(count, count * sizes[dim]);
  }
  void* data = launch.host.scratch(count * sizeof(T));
  if (count > 0) detail::fill_zero(data, count * sizeof(T), launch);
  return {{.present = true, .data = data, .rank = rank, .sizes = sizes, .strides = strides},
          "scratch"};
}

}  // namespace opsmith
