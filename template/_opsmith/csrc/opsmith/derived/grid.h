// How GPU threads share the elements of a gather or a scatter.
//
// A thread takes one pixel, which stands for every dimension but 1, and walks some channels, which
// stand for dimension 1. The compiler moves what depends on the pixel alone out of that loop, and
// sums that do not depend on the channel stay in registers.
#pragma once

#include "opsmith/core/occupancy.h"
#include "opsmith/derived/launch.h"
#include "opsmith/core/divider.h"

namespace opsmith::detail::derived {

// One of the three directions of a block: pixels, channels, and chunks of sum_over()'s loop.
struct Direction {
  Divider<std::uint32_t> blocks;
  unsigned threads;  // a power of two
  unsigned shift;    // of its bits in threadIdx.x
};

template <class I, int Rank>
struct Grid {
  Divider<I> sizes[Rank ? Rank : 1];
  Direction pixel, channel, chunk;
  I pixels;
  I channels;
  int chunks;
  unsigned steps;
  unsigned blocks;
  int inner_lanes;  // the bits of a lane's number that do not count pixels
};

inline Index threads_for(Index count, Index most) {
  return static_cast<Index>(std::bit_ceil<std::uint64_t>(std::clamp<Index>(count, 1, most)));
}

// `chunks` counts the whole chunks of sum_over()'s loop, if the kernel K has them.
// `adds` is whether it uses atomics.
template <class K, class I, int Rank>
Grid<I, Rank> plan_grid(const Domain<Rank>& domain, Index chunks, bool adds) {
  constexpr bool slides = K::kChunked && K::kGradients;
  Index channels = 1;
  if constexpr (Rank > 1) channels = domain.sizes[1];
  const Index pixels = domain.count / channels;

  // A warp runs along memory. Otherwise a block takes several channels, since neighbouring ones
  // tend to load the same values, which it then finds in its cache.
  const bool chunks_inner = K::kChunked && domain.channels_inner;
  const bool channels_inner = !K::kChunked && domain.channels_inner;
  const Index chunk_threads = chunks_inner ? threads_for(chunks, kWarp) : 1;
  const Index channel_threads = [&]() -> Index {
    // Atomics cost by the sector, so even a few channels are spread over lanes.
    if (channels_inner)
      return channels < 8 && !adds ? 1 : threads_for(channels, K::kGradients ? 8 : 16);
    return slides || channels < 8 ? 1 : 4;
  }();
  const Index pixel_threads = kBlockThreads / chunk_threads / channel_threads;
  const Index chunk_blocks = slides ? cdiv(std::max<Index>(chunks, 1), chunk_threads) : 1;

  // As long a walk as leaves enough threads to fill a large GPU.
  const Index most = !K::kWalks ? 1 : slides ? 64 : K::kChunked ? 4 : 8;
  const Index longest =
      std::clamp<Index>(domain.count * chunk_threads * chunk_blocks / kThreadsToFill, 1, most);
  const Index channel_blocks = cdiv(channels, channel_threads * longest);

  // Blocks cover a whole plane before the next channels, so that their atomics seldom meet.
  Index plane_blocks = 1;
  if constexpr (Rank > 2) {
    if (!domain.channels_inner) plane_blocks = cdiv(pixels / domain.sizes[0], pixel_threads);
  }
  const auto direction = [](Index blocks, Index threads, Index inner_threads) {
    return Direction{make_divider<std::uint32_t>(blocks), static_cast<unsigned>(threads),
                     static_cast<unsigned>(std::countr_zero<std::uint64_t>(inner_threads))};
  };
  const Index inner_threads = channels_inner ? channel_threads : chunk_threads;
  Grid<I, Rank> grid{};
  grid.chunk = direction(chunk_blocks, chunk_threads, 1);
  grid.pixel = direction(plane_blocks, pixel_threads, inner_threads);
  grid.channel = direction(channel_blocks, channel_threads,
                           channels_inner ? 1 : inner_threads * pixel_threads);
  grid.pixels = static_cast<I>(pixels);
  grid.channels = static_cast<I>(channels);
  grid.chunks = static_cast<int>(chunks);
  grid.steps = static_cast<unsigned>(cdiv(channels, channel_threads * channel_blocks));
  grid.inner_lanes = static_cast<int>(inner_threads - 1);
  for (int dim = 0; dim < Rank; ++dim) grid.sizes[dim] = make_divider<I>(domain.sizes[dim]);
  // Past 2^31 blocks the launch fails with an error, rather than wrapping round.
  grid.blocks = static_cast<unsigned>(std::min<Index>(
      cdiv(pixels, pixel_threads * plane_blocks) * plane_blocks * channel_blocks * chunk_blocks,
      UINT32_MAX));
  return grid;
}

}  // namespace opsmith::detail::derived
