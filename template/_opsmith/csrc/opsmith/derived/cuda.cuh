// A gather or a scatter on the GPU. grid.h says how threads share the work.
#pragma once

#include "opsmith/core/cuda.cuh"
#include "opsmith/core/finish.h"
#include "opsmith/derived/grid.h"
#include "opsmith/derived/long_sums.h"

namespace opsmith::detail::derived {

// Where a window slides along a warp from one channel to the next, as a correlation's does, each
// lane next adds to the elements that a neighbour has just added to. So their chunks move too.
struct Slide {
  static constexpr int kMostMisses = 12;  // more than a warp's ends and a row's can explain

  int lanes = 0;
  int before = kNowhere;  // this lane's offset after the last element
  int expected = kNowhere;

  // Every lane calls this after each element.
  template <class F>
  __device__ __forceinline__ void follow(Chunk<F>& chunk) {
    const int now = chunk.used ? chunk.first : kNowhere;
    const unsigned misses = __ballot_sync(~0u, now != expected);
    if (__popc(misses) > kMostMisses) {
      // A lane in the middle of those that missed looks for where its elements were.
      const int scout = (__ffs(misses) + 30 - __clz(misses)) / 2;
      const int sought = __shfl_sync(~0u, now, scout);
      const unsigned found = __ballot_sync(~0u, before == sought && sought != kNowhere);
      if (found) lanes = found >> scout & 1 ? 0 : __ffs(found) - 1 - scout;
    }
    before = expected = now;
    if (lanes == 0) return;
    const unsigned source = (threadIdx.x + lanes) % 32;
    chunk.first = expected = __shfl_sync(~0u, now, source);
    chunk.used = expected != kNowhere;
    OP_UNROLL
    for (F& value : chunk.values) value = __shfl_sync(~0u, value, source);
  }
};

__device__ __forceinline__ unsigned thread_along(const Direction& direction) {
  return threadIdx.x >> direction.shift & (direction.threads - 1);
}

// Left to aim for full occupancy, ptxas saves registers by waiting for each load in turn.
template <class K>
constexpr int kMinBlocks = K::kChunked && K::kGradients ? 2 : 4;

// One thread's work. Where `Inspects`, its adds look for long sums.
template <class Glue, class K, bool Inspects, class I, int Rank>
__device__ __forceinline__ void walk(const typename K::Tensors& tensors,
                                     const typename Glue::Params& params,
                                     const Grid<I, Rank>& grid) {
  std::uint32_t block = blockIdx.x;
  const I in_plane = take_remainder(block, grid.pixel.blocks);
  const I channel_block = take_remainder(block, grid.channel.blocks);
  const int chunk_block = K::kChunked ? take_remainder(block, grid.chunk.blocks) : 0;
  I pixel = (I{block} * grid.pixel.blocks.divisor + in_plane) * grid.pixel.threads +
            thread_along(grid.pixel);
  // Idle threads stay where chunks slide along the warp.
  const I channels = pixel < grid.pixels ? grid.channels : 0;
  std::array<Index, Rank> at;
  OP_UNROLL
  for (int dim = Rank - 1; dim > 1; --dim) at[dim] = take_remainder(pixel, grid.sizes[dim]);
  if constexpr (Rank > 0) at[0] = pixel;

  typename K::Registers registers;
  registers.inspects = Inspects;
  const int lanes = grid.chunk.threads;
  const Share share{static_cast<int>(chunk_block * lanes + thread_along(grid.chunk)),
                    std::max(K::kGradients ? grid.chunks : std::min(grid.chunks, lanes), 1), lanes};
  const K kernel(tensors, &registers, share);
  const auto run = [&](I channel) {
    if constexpr (Rank > 1) at[1] = channel;
    run_element<Glue>(kernel, params, at);
  };
  const auto each_sum = [](const auto& body) {
    static_for<K::kInputs + K::kOutputs>([&](auto tensor) {
      if constexpr (K::template kAdded<tensor>) body(tensor);
    });
  };

  const I first = channel_block * grid.channel.threads * grid.steps;
  if constexpr (K::kChunked && K::kGradients) {
    Slide slides[K::kInputs];
    const I start = first + thread_along(grid.channel) * grid.steps;
    OP_NO_UNROLL
    for (I channel = start; channel < start + grid.steps; ++channel) {
      if (channel < channels) run(channel);
      each_sum([&](auto tensor) {
        if constexpr (K::template kInChunks<tensor>)
          slides[tensor].follow(registers.chunks[tensor]);
      });
    }
  } else {
    const I end = std::min<I>(channels, first + grid.channel.threads * grid.steps);
    I channel = first + thread_along(grid.channel);
    if (channel >= end) return;
    do {
      run(channel);
    } while (K::kWalks && (channel += grid.channel.threads) < end);
  }
  each_sum([&](auto tensor) {
    const auto sums = kernel.template sums<tensor>();
    if constexpr (K::template kInRecent<tensor>) registers.recent[tensor].flush(sums);
    if constexpr (K::template kInChunks<tensor>) registers.chunks[tensor].flush(sums);
  });
  assert_in_range(kernel.in_range);
}

template <class Glue, class K, class I, int Rank>
__global__ void __launch_bounds__(kBlockThreads, kMinBlocks<K>)
    walk_kernel(const __grid_constant__ typename K::Tensors tensors,
                const __grid_constant__ typename Glue::Params params, const Grid<I, Rank> grid) {
  // A few warps run a second copy of the code, so that the others pay nothing for it.
  if constexpr (K::kSamplesWarps) {
    if (tensors.overflow.is_due()) return walk<Glue, K, true>(tensors, params, grid);
  }
  walk<Glue, K, false>(tensors, params, grid);
}

// Atomics on one address take turns, so a small result that very many elements add to has copies.
inline unsigned count_copies(Index elements, Index numel) {
  constexpr Index kMaxCopies = 32, kMaxFloats = 1 << 18, kElementsEach = 1 << 14;
  const Index copies = std::min({kMaxCopies, kMaxFloats / numel, elements / kElementsEach});
  return copies < 4 ? 0 : std::bit_floor(static_cast<unsigned>(copies));
}

// Whether neighbouring threads, or a thread's own elements, are likely to add to the same place.
template <class Glue, int Rank>
bool is_crowded(const Launch& launch, const Domain<Rank>& domain, Summed summed) {
  const Axes axes = axes_of<Glue>(summed.tensor);
  if (axes.has_all) return false;
  const Index sharing = domain.count / launch.buffers[summed.slot].numel();
  if (axes.summed >= 0) return sharing >= kWarp;  // otherwise its chunks serve it better
  return sharing >= 4 || (domain.channels_inner && !axes.has_channels);
}

template <class Glue, class K, int Rank>
void run_cuda(const Launch& launch, const typename Glue::Params& params, const Domain<Rank>& domain,
              const std::vector<Summed>& summed) {
  using F = typename K::Float;
  using I = std::conditional_t<K::kTuned, std::uint32_t, std::uint64_t>;
  if (domain.count == 0) return zero_results(launch);
  if (!summed.empty()) nondeterministic();

  const Index chunks = 0;
  const auto grid = plan_grid<K, I>(domain, chunks, !summed.empty());
  auto tensors = tensors_of<K>(launch);
  for (int slot = 0; slot < K::kSlots; ++slot)
    tensors.slots[slot].extent = static_cast<unsigned>(launch.buffers[slot].extent());
  Index watched = 0;  // elements whose long sums the table has to find
  for (const Summed sum : summed) {
    const Buffer& result = launch.buffers[sum.slot];
    auto& slot = tensors.slots[sum.slot];
    const bool crowded = is_crowded<Glue>(launch, domain, sum);
    slot.copies = K::kTuned && crowded ? count_copies(domain.count, result.numel()) : 0;
    const Index numel = std::max(slot.copies, 1u) * result.numel();
    const bool is_long = must_be_long<Glue>(launch, domain.count, sum);
    slot.doubles = is_long && sizeof(F) == 4;
    slot.data = slot.doubles  ? static_cast<void*>(scratch<double>(numel).data)
                : slot.copies ? scratch<F>(numel).data
                              : zeroed_sums<F>(result, launch);
    if (!slot.doubles && (is_long || depends_on_indices<Glue>(sum))) watched += numel;
    if (!crowded) continue;
    // A tensor that varies along the inner lanes can only be the same for several pixels.
    const Axes axes = axes_of<Glue>(sum.tensor);
    const bool varies = K::kChunked ? axes.summed >= 0 : axes.has_channels;
    slot.crowd = varies || grid.inner_lanes == 0 ? 31 - grid.inner_lanes : grid.inner_lanes;
  }
  const unsigned capacity = OverflowTable::capacity_for(count_terms(launch, domain.count), watched);
  if (capacity > 0) {
    // A warp looks as one. In a vector, with no channels to spread them, its lanes may all share an
    // element, which would then go much longer between looks.
    const auto is_vector = [&](Summed sum) { return launch.buffers[sum.slot].rank < 2; };
    const unsigned one_in = std::any_of(summed.begin(), summed.end(), is_vector) ? 8 : 64;
    tensors.overflow = {scratch<OverflowTable::Entry>(capacity).data, capacity - 1,
                        UINT32_MAX / one_in};
  }
  opsmith::launch(walk_kernel<Glue, K, I, Rank>, Blocks{grid.blocks, kBlockThreads}, tensors,
                  params, grid);

  if (capacity > 0) tensors.overflow.restore(launch);
  for (const Summed sum : summed) {
    const Buffer& result = launch.buffers[sum.slot];
    const auto& slot = tensors.slots[sum.slot];
    if (slot.data == result.data) continue;
    finish({slot.data, slot.doubles || sizeof(F) == 8, std::max(slot.copies, 1u), result.numel(),
            result.data, result.dtype},
           launch);
  }
}

template <class Glue, bool kPerDType>
void launch_cuda(const Launch& launch, const typename Glue::Params& params) {
  const Domain<Glue::kOverRank> domain(launch, Glue::kOver);
  const std::vector<Summed> summed = summed_results<Glue>(launch);
  Index largest = domain.count;
  for (const auto size : Glue::kSizes) largest = std::max(largest, params.*size);
  for (const Buffer& buffer : launch.buffers) {
    largest = std::max(largest, buffer.extent());
    for (int dim = 0; dim < buffer.rank; ++dim) largest = std::max(largest, buffer.sizes[dim]);
  }
  Needs needs{largest >= INT32_MAX / 2, false};
  for (const Summed sum : summed) {
    needs.crowds |= is_crowded<Glue>(launch, domain, sum) || depends_on_indices<Glue>(sum) ||
                    must_be_long<Glue>(launch, domain.count, sum);
  }
  dispatch<Glue, kPerDType>(launch, needs, [&]<class K>(std::type_identity<K>) {
    run_cuda<Glue, K>(launch, params, domain, summed);
  });
}

}  // namespace opsmith::detail::derived
