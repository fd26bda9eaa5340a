// A gather or a scatter on the GPU: a thread for each element, and atomics for the sums.
#pragma once

#include "opsmith/cuda/divider.h"
#include "opsmith/custom/cuda.cuh"
#include "opsmith/derived/launch.h"

namespace opsmith::detail::derived {

constexpr unsigned kBlockThreads = 256;
constexpr Index kChannelsPerBlock = 4;
// Left to aim for full occupancy, ptxas saves registers by waiting for each load in turn.
constexpr int kMinBlocks = 4;

// threadIdx.x runs along memory. Unless dimension 1 is innermost there, threadIdx.y runs along it:
// neighbouring channels tend to load the same values, which a block then finds in its cache.
// Blocks cover a whole plane before the next channels, so that their atomics seldom meet.
template <class I, int Rank>
struct Grid {
  Divider<I> sizes[Rank ? Rank : 1];
  Divider<std::uint32_t> plane_blocks;
  Divider<std::uint32_t> channel_blocks;
  I threads_x;
  bool channels_inner;
};

template <class Glue, class K, class I, int Rank>
__global__ void __launch_bounds__(kBlockThreads, kMinBlocks)
    element_kernel(const __grid_constant__ typename K::Tensors tensors,
                   const __grid_constant__ typename Glue::Params params, const Grid<I, Rank> grid) {
  std::uint32_t block = blockIdx.x;
  const std::uint32_t in_plane = take_remainder(block, grid.plane_blocks);
  const I y = take_remainder(block, grid.channel_blocks) * blockDim.y + threadIdx.y;
  I x = (I{block} * grid.plane_blocks.divisor + in_plane) * blockDim.x + threadIdx.x;
  if (x >= grid.threads_x) return;
  std::array<Index, Rank> at;
  if constexpr (Rank > 1) {
    if (y >= grid.sizes[1].divisor) return;
    at[1] = grid.channels_inner ? take_remainder(x, grid.sizes[1]) : y;
  }
  OP_UNROLL
  for (int dim = Rank - 1; dim > 1; --dim) at[dim] = take_remainder(x, grid.sizes[dim]);
  if constexpr (Rank > 0) at[0] = x;
  run_element<Glue, K>(tensors, params, at, std::make_index_sequence<Rank>{});
}

template <class S>
__global__ void round_sums(const float* sums, S* result, Index count) {
  for (Index i : grid_stride(count)) result[i] = static_cast<S>(sums[i]);
}

// Whether a warp's threads are likely to add to one address.
inline bool is_crowded(const auto& domain, const Buffer& result) {
  return domain.channels_inner || domain.count >= 8 * result.numel();
}

template <class Glue, class K>
void run_cuda(const Launch& launch, const typename Glue::Params& params) {
  using F = typename K::Float;
  using I = std::conditional_t<K::kTuned, std::uint32_t, std::uint64_t>;
  constexpr int rank = Glue::kOverRank;
  const Domain<rank> domain(launch, Glue::kOver);
  if (domain.count == 0) return zero_results(launch);
  const std::vector<int> slots = summed_slots<Glue>(launch);
  if (!slots.empty()) nondeterministic();

  auto tensors = tensors_of<K>(launch);
  for (int slot : slots) {
    const Buffer& result = launch.buffers[slot];
    tensors.memory[slot].data = zeroed_sums<F>(result, launch);
    tensors.memory[slot].crowded = is_crowded(domain, result);
  }

  const Index channels = rank > 1 && !domain.channels_inner ? domain.sizes[1] : 1;
  const auto threads_y =
      static_cast<unsigned>(std::bit_floor<std::uint64_t>(std::min(channels, kChannelsPerBlock)));
  const dim3 threads(kBlockThreads / threads_y, threads_y);
  const Index threads_x = domain.count / channels;
  const Index plane_blocks = channels > 1 ? cdiv(threads_x / domain.sizes[0], threads.x) : 1;
  Grid<I, rank> grid{};
  grid.plane_blocks = make_divider<std::uint32_t>(plane_blocks);
  grid.channel_blocks = make_divider<std::uint32_t>(cdiv(channels, threads_y));
  grid.threads_x = static_cast<I>(threads_x);
  grid.channels_inner = domain.channels_inner;
  for (int dim = 0; dim < rank; ++dim) grid.sizes[dim] = make_divider<I>(domain.sizes[dim]);
  // Past 2^31 blocks the launch fails with an error, rather than wrapping round.
  const Index blocks = std::min<Index>(
      cdiv(threads_x, threads.x * plane_blocks) * plane_blocks * grid.channel_blocks.divisor,
      UINT32_MAX);
  opsmith::launch(element_kernel<Glue, K, I, rank>, Blocks{static_cast<unsigned>(blocks), threads},
                  tensors, params, grid);

  for (int slot : slots) {
    const Buffer& result = launch.buffers[slot];
    const auto round_to = [&]<class S>(S*) {
      opsmith::launch(round_sums<S>, result.numel(),
                      static_cast<const float*>(tensors.memory[slot].data),
                      static_cast<S*>(result.data), result.numel());
    };
    if (result.dtype == DType::float16) round_to(static_cast<Half*>(nullptr));
    if (result.dtype == DType::bfloat16) round_to(static_cast<BFloat16*>(nullptr));
  }
}

template <class Glue>
void launch_cuda(const Launch& launch, const typename Glue::Params& params, Zeroing zeroing) {
  const Domain<Glue::kOverRank> domain(launch, Glue::kOver);
  Needs needs{domain.count >= INT32_MAX / 2, false};
  for (int slot : summed_slots<Glue>(launch))
    needs.crowds |= is_crowded(domain, launch.buffers[slot]);
  dispatch<Glue, true>(launch, params, zeroing, needs,
                       [&]<class K>(std::type_identity<K>) { run_cuda<Glue, K>(launch, params); });
}

}  // namespace opsmith::detail::derived
