// How GPU threads share a sweep.
//
// A thread holds a pack of elements along one dimension, and walks it some steps along another,
// or the same. It divides to find its place only once. When gradients are summed it walks a
// reduced dimension and sums in registers; its block then sums in shared memory, and a second
// kernel sums the blocks. The order is fixed, so the bits are the same on every run.
#pragma once

#include <optional>

#include "opsmith/core/divider.h"
#include "opsmith/core/finish.h"
#include "opsmith/core/occupancy.h"
#include "opsmith/pointwise/sweep.h"

namespace opsmith::detail::pointwise {

constexpr int kMaxAxes = kMaxRank + 1;  // one dimension may be split in two

// `unaligned` is a run of 16-bit values that is cut out of the two aligned vectors around it.
enum class Access { none, vector, unaligned, repeated, strided, summed };

// What a thread tracks: its offset in an operand, or its own position along a dimension.
template <class I>
struct Track {
  char* origin;
  I unit;  // the bytes that an offset of 1 stands for
  I pack_stride;
  I step_stride;
  I numel;  // of a summed gradient, and so of each block's partial sums
  I strides[kMaxAxes];
  DType dtype;
  Access access;
};

template <class I>
struct Grid {
  int kept_rank;  // the kept dimensions come first
  int rank;
  Divider<I> sizes[kMaxAxes];
  I kept_threads;
  I reduced_threads;
  Track<I> pack;  // the position along the pack's dimension
  Track<I> step;  // the position along the walked dimension
  I pack_end;
  I step_end;
  unsigned blocks;
  Divider<std::uint32_t> inner_blocks;  // along threadIdx.x
  unsigned threads_x;
  unsigned threads_y;
  bool reduced_is_inner;  // threadIdx.x runs along the reduced dimensions
  bool pack_is_reduced;
  I repeats_from;  // from this position on, all but a pack's last element are in others too
  std::uint64_t present;
};

template <class I>
struct Walk {
  Grid<I> grid;
  std::vector<Track<I>> tracks;
};

// Whether every pack is whole, and every offset fits in 32 bits.
bool is_regular(const Sweep& sweep, int pack_size);

// Cuts the end off a large sweep's packs, where that lets the rest use vectors.
std::optional<Sweep> cut_tail(Sweep& sweep, int pack_size, bool reads_unaligned);

// I is std::uint32_t for a regular sweep, and std::uint64_t for any.
template <class I>
Walk<I> plan_walk(const Sweep& sweep, int pack_size, Host& host, std::vector<PartialSums>& sums);

}  // namespace opsmith::detail::pointwise
