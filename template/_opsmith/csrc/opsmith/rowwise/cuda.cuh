// A rowwise op's CUDA kernel and its launch.
#pragma once

#include "opsmith/core/cuda.cuh"
#include "opsmith/core/finish.h"
#include "opsmith/rowwise/thread.cuh"

namespace opsmith::detail::rowwise {

template <class K>
__global__ void __launch_bounds__(kMostThreads)
    rows_kernel(const __grid_constant__ Arguments<K::kSlots> arguments,
                const typename K::Params params) {
  extern __shared__ __align__(32) char shared_memory[];
  Thread<K>(arguments, params, shared_memory).run();
}

template <class K>
void launch_rows(const Launch& launch, const Problem& problem, const typename K::Params& params) {
  using F = typename K::Float;
  using T = Thread<K>;
  const auto kernel = rows_kernel<K>;
  const auto attribute = [](cudaDeviceAttr which) {
    int device = 0, value = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, which, device);
    return value;
  };
  const Gpu gpu{
      attribute(cudaDevAttrMultiProcessorCount), attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
      [&](unsigned threads, unsigned shared_bytes) {
        if (shared_bytes > 48 * 1024) allow_shared_memory(kernel, shared_bytes);
        int blocks = 0;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes);
        return blocks;
      }};
  check_launch(launch.host);
  const Demand demand{
      .pack = T::V,
      .most_packs = T::kPacks,
      .chunks = K::kCommon ? 1 : 8,
      .sweeps = T::kAllSweeps,
      .sums_bytes = (K::kCommon ? K::kMostSums : 1) * int{sizeof(Partial<typename K::Term>)},
      .real_bytes = sizeof(F),
  };
  Arguments<K::kSlots> arguments{
      plan_grid(problem, demand, gpu), {}, 0, problem.groups * problem.length * Index{sizeof(F)}};
  Grid& grid = arguments.grid;
  const unsigned blocks = grid.crews * grid.parts.divisor;

  std::vector<PartialSums> gradients;
  for (int slot = 0; slot < K::kSlots; ++slot) {
    Operand operand = problem.operands[slot];
    if (operand.is_summed) {
      // The kernel writes parts that are laid out as the gradient is.
      void* parts = launch.host.scratch(grid.splits.divisor * arguments.part_bytes);
      gradients.push_back({parts, sizeof(F) == 8, grid.splits.divisor,
                           problem.groups * problem.length, operand.data, operand.dtype});
      for (Index* stride : {&operand.stride, operand.row_strides + 1, operand.row_strides + 2})
        *stride = *stride / size_of(operand.dtype) * sizeof(F);
      operand.data = static_cast<char*>(parts);
    }
    arguments.tracks[slot] = track_of(operand, problem, grid, T::V);
    if (operand.is_summed) arguments.tracks[slot].sum = arguments.summed++;
  }
  if (problem.summed > 0 && grid.shared_bytes == grid.exchange_bytes) {
    const Index packs = GradientSums<F, T::V>::packs(grid, problem.summed);
    grid.gradient_sums = launch.host.scratch(blocks * packs * grid.threads * T::V * sizeof(F));
  }
  const bool blocks_wait = K::kSweeps > 0 && grid.parts.divisor > 1;
  if (blocks_wait) {
    const Index bytes = (Index{2} * blocks << grid.across_bits) * 2 * demand.sums_bytes;
    grid.mailbox = static_cast<std::uint64_t*>(launch.host.scratch(bytes));
    fill_zero(grid.mailbox, bytes, launch);
  }

  // A cooperative launch promises that all blocks run at once.
  cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative};
  cooperative.val.cooperative = 1;
  const cudaLaunchConfig_t config{
      blocks,       grid.threads, grid.shared_bytes, static_cast<cudaStream_t>(launch.stream),
      &cooperative, blocks_wait};
  cudaLaunchKernelEx(&config, kernel, arguments, params);
  check_launch(launch.host);
  for (const PartialSums& gradient : gradients) finish(gradient, launch);
}

template <class Glue>
void launch_cuda(const Launch& launch, const typename Glue::Params& params) {
  as_current(launch, [&] {
    with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
      launch_rows<Kernel<Glue, Known::value, F>>(launch, Problem(launch, Glue::kOp), params);
    });
  });
}

}  // namespace opsmith::detail::rowwise
