// How GPU threads share a sweep.
//
// A thread holds a pack of elements along one dimension, and walks it some steps along another,
// or the same. It divides to find its place only once. When gradients are summed it walks a
// reduced dimension and sums in registers; its block then sums in shared memory, and a second
// kernel sums the blocks. The order is fixed, so the bits are the same on every run.
#pragma once

#include "opsmith/pointwise/sweep.h"

namespace opsmith::detail::pointwise {

constexpr int kBlockThreads = 256;

enum class Access : std::uint8_t { none, vector, repeated, strided, summed };

// Divides by a multiplication and a shift, for numerators below 2^63.
struct Divider {
  std::uint64_t divisor;
  std::uint64_t multiplier;
  int shift;
};

// What a thread tracks: an operand's address, or its own position along a dimension.
struct Track {
  char* origin;
  Index pack_stride;
  Index step_stride;
  Index split_stride;  // between the partial sums of two blocks
  Index strides[kMaxRank];
  DType dtype;
  Access access;
};

struct Grid {
  int kept_rank;  // the kept dimensions come first
  int rank;
  Divider sizes[kMaxRank];
  Index kept_threads;
  Index reduced_threads;
  Track pack;  // the position along the pack's dimension
  Track step;  // the position along the walked dimension
  Index pack_end;
  Index step_end;
  unsigned blocks;
  unsigned inner_blocks;  // along threadIdx.x
  unsigned threads_x;
  unsigned threads_y;
  bool reduced_is_inner;  // threadIdx.x runs along the reduced dimensions
  bool pack_is_reduced;
  int prefetch;
  std::uint64_t present;
};

struct Walk {
  Grid grid;
  std::vector<Track> tracks;
  Index splits;  // the blocks that share each sum
};

// Whether every operand is one aligned, unbroken run.
bool is_flat(const Sweep& sweep, int pack_size);

Walk plan_walk(const Sweep& sweep, int pack_size, Host& host);

// Adds up the partial sums of a walk's blocks, if it has any, into its gradients.
void finish_sums(const Sweep& sweep, const Walk& walk, const Launch& launch);

int knob(const char* name, int fallback);

}  // namespace opsmith::detail::pointwise
