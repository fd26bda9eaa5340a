// A rowwise op's CUDA kernels and their launch.
#pragma once

#include "opsmith/core/context.h"
#include "opsmith/rowwise/launch.h"
#include "opsmith/rowwise/thread.cuh"

namespace opsmith::detail::rowwise {

template <class K, Access A>
__global__ void __launch_bounds__(Thread<K, A>::kThreadsToFit, 1)
    rows_kernel(const __grid_constant__ Arguments<K::kSlots> arguments,
                const typename K::Params params) {
  Thread<K, A>(arguments, params).run();
}

template <class K, Access A>
bool try_rows(const Launch& launch, const Problem& problem, const typename K::Params& params) {
  using T = Thread<K, A>;
  const Demand demand{
      .access = A,
      .most_elements = T::kElements,
      .may_chunk = T::kMayChunk,
      .chunks = T::kElements > 1 ? 1 : 8,
      .sweeps = T::kAllSweeps,
      .reduces = K::kSweeps > 0,
      .sums_bytes = (A == Access::any ? 1 : K::kMostSums) * int{sizeof(Partial<typename K::Term>)},
      .gradient_bytes = sizeof(typename T::Gradients::Own),
      .real_bytes = sizeof(typename K::Float),
  };
  Arguments<K::kSlots> arguments;
  const void* pointers[] = {&arguments, &params};
  const auto kernel = reinterpret_cast<const void*>(rows_kernel<K, A>);
  return launch_grid(launch, problem, demand, {kernel, pointers, arguments.grid, arguments.tracks});
}

template <class Glue>
void launch_cuda(const Launch& launch, const typename Glue::Params& params) {
  as_current(launch, [&] {
    const Problem problem(launch, Glue::kOp);
    with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
      using K = Kernel<Glue, Known::value, F>;
      if constexpr (K::kCommon) {
        if (try_rows<K, Access::packs>(launch, problem, params)) return;
        if (try_rows<K, Access::elements>(launch, problem, params)) return;
      }
      try_rows<K, Access::any>(launch, problem, params);
    });
  });
}

}  // namespace opsmith::detail::rowwise
