// A scan's CUDA kernel: one block's way through its segment. blocks.h has the plan.
#pragma once

#include "opsmith/scan/column.cuh"
#include "opsmith/scan/launch.h"

namespace opsmith::detail::scan {

template <class K>
constexpr int kTracks = K::kSlots + Extra::count;

// A step with few numbers leaves registers for more threads.
template <class K>
constexpr int kMostThreads = K::kCommon && K::kComponents == 1 && K::kSlots <= 16 ? 512 : 256;

// Writes where this thread's row starts in each track, or -1. Returns whether it has a row.
__device__ __forceinline__ bool find_row(const Grid& grid, const Route* routes, int tracks,
                                         unsigned block) {
  if (threadIdx.x >= grid.lanes) return false;
  std::uint32_t third = block * grid.lanes + threadIdx.x;
  const bool is_lane = third < grid.all_lanes;
  const std::uint32_t first = take_remainder(third, grid.width);
  const std::uint32_t second = take_remainder(third, grid.second);
  const bool has_row = is_lane && first < grid.first_size;
  OP_NO_UNROLL
  for (int i = 0; i < tracks; ++i) {
    const Route& route = routes[i];
    const unsigned column = threadIdx.x >> route.column_shift;
    if (!route.data || column << route.column_shift != threadIdx.x) continue;
    const Index start = (first >> route.column_shift) * route.row_strides[0] +
                        second * route.row_strides[1] + third * route.row_strides[2];
    in_tile<Index>(route.offsets_at)[column] = has_row ? start : -1;
  }
  return has_row;
}

template <class K, Sweep S>
__global__ void __launch_bounds__(kMostThreads<K>, 1)
    scan_kernel(const __grid_constant__ Arguments<kTracks<K>> arguments,
                const __grid_constant__ typename K::Params params) {
  const auto& [grid, routes] = arguments;
  constexpr bool kBackwards = S == Sweep::reverse;
  std::uint32_t segment = blockIdx.x;
  const unsigned block = take_remainder(segment, grid.segment_blocks);
  segment += grid.first_segment;
  const Index begin = segment * grid.segment_steps, length = grid.all.length;
  Segment own{begin, begin + grid.segment_steps < length ? begin + grid.segment_steps : length,
              grid.steps, kBackwards};
  if constexpr (S == Sweep::summarise) {
    if (blockIdx.x == 0 && threadIdx.x == 0) *grid.takes_all = 0;
  } else if (K::kMaySplit && grid.takes_all && *grid.takes_all) {
    if (segment != (kBackwards ? 0 : grid.last_segment)) return;
    own.begin = 0, own.end = length;
  }

  const bool has_row = find_row(grid, routes, kTracks<K>, block);
  for (int at = threadIdx.x * 4; at < grid.zero_bytes; at += blockDim.x * 4) *in_tile<int>(at) = 0;
  __syncthreads();

  for (Index done = 0; done < own.extent(); done += grid.steps) {
    const Span span = own.span(done, grid.all);
    const auto move = [&](bool out) {
      OP_NO_UNROLL
      for (int i = 0; i < kTracks<K>; ++i) {
        const Route& route = routes[i];
        if (!route.moves(out, span)) continue;
        if (route.pace == Pace::period && (span.first & (grid.period - 1)) != 0) continue;
        move_tile(route, route.pace == Pace::once ? segment : span.first >> route.entry_shift,
                  span.is_last ? 0
                  : kBackwards ? -1
                               : 1,
                  out);
      }
    };

    move(false);
    __syncthreads();
    if (threadIdx.x < grid.lanes || threadIdx.x < kWarp) {
      const ThreadColumn<K> column{routes, span, has_row};
      if constexpr (kBackwards) {
        if (span.is_first || ((span.first + grid.steps) & (grid.period - 1)) == 0)
          column.start_period();
      }
      Sweeps<K, ThreadColumn<K>>{column, span, params}.template run<S>();
    }
    __syncthreads();
    move(true);
  }
}

template <class Glue>
void launch_cuda(const Launch& launch, const typename Glue::Params& params, bool reverse) {
  with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
    using K = Kernel<Glue, Known::value, F>;
    const void* first = nullptr;
    if constexpr (K::kMaySplit) {
      first = reinterpret_cast<const void*>(scan_kernel<K, Sweep::summarise>);
    } else if constexpr (K::kGradients && K::kSecondOrder) {
      first = reinterpret_cast<const void*>(scan_kernel<K, Sweep::checkpoint>);
    }
    constexpr Sweep kMain = K::kGradients ? Sweep::reverse : Sweep::advance;
    const auto main = reinterpret_cast<const void*>(scan_kernel<K, kMain>);
    Arguments<kTracks<K>> arguments;
    const void* pointers[] = {&arguments, &params};
    Problem problem(launch, Glue::kOp, K::kScheme, reverse);
    launch_sweeps(problem,
                  {first, main, kMostThreads<K>, pointers, arguments.grid, arguments.routes});
  });
}

}  // namespace opsmith::detail::scan
