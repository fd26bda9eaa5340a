// How the GPU shares out a scan, and where each track lies in a block's shared memory.
//
// A block takes some neighbouring rows through a segment of the steps, one tile after another. All
// its threads move a tile between global and shared memory. Its first `lanes` threads then take the
// tile's steps, a row each. So any memory order is read in whole sectors, and a step knows no
// dtype.
#pragma once

#include "opsmith/core/divider.h"
#include "opsmith/scan/problem.h"

namespace opsmith::detail::scan {

constexpr int kMostPackBytes = 16;

// How many elements a pack of this size has.
constexpr int pack_width(int element_bytes) { return std::min(kMostPackBytes / element_bytes, 8); }

// The elements of a track's tile are numbered, and each coordinate is some bits of that number.
struct Bits {
  std::uint8_t shift;
  std::uint8_t mask;

  OP_FN int of(unsigned number) const { return number >> shift & mask; }
};

// A track, and its way to and from shared memory.
struct Route : Track {
  // Its place, in bytes. Components are next to each other. An absent track reads zeros at 0.
  int at = 0, entry_bytes = 0, column_bytes = 0;
  int column_shift = 0;  // a column is a lane, or a warp if the track is shared
  int offsets_at = 0;    // where each column starts in global memory

  // The lowest bits of an element's number run along memory. A thread moves `width` of those at
  // once.
  unsigned elements = 0;
  unsigned inner_elements = 1;  // for each value of the outermost coordinate
  Bits entry, column, component;
  int width = 1;
  int pack_at = 0, pack_bytes = 0;  // where a pack's first element goes, and then each next one
  Index pack_offset = 0;            // of that first element in global memory
  int entry_shift = 0;              // from a step to its entry
  int ahead = 0;                    // entries from one tile to the next
};

struct Grid {
  Divider<std::uint32_t> segment_blocks, width, second;
  unsigned first_size, all_lanes;
  int lanes, steps;                 // of a tile
  int zero_bytes;                   // at the start of shared memory
  int first_segment, last_segment;  // of this launch
  Index segment_steps, period;
  Sweeping all;
  // Set if the segments could not be joined. The one that ends the sweep then takes all steps.
  int* takes_all;
};

template <int Tracks>
struct Arguments {
  Grid grid;
  Route routes[Tracks];
};

struct Gpu {
  Index processors;
  Index shared_bytes;  // of a block, which may have nearly all that its processor has
};

// What all sweeps of one call have in common.
struct Blocks {
  int lanes, steps;
  int resident;  // the lanes that a processor is expected to hold
  int segments;  // that run side by side
  Index segment_steps;
};

// Also forms the problem's groups, and may shorten its period.
Blocks plan_blocks(Problem& problem, const Gpu& gpu);

Grid grid_of(const Problem& problem, const Blocks& blocks);

// Fills in a route for each track, and returns the bytes of shared memory.
Index lay_routes(const Problem& problem, const Blocks& blocks, const std::vector<Track>& tracks,
                 Route* routes);

}  // namespace opsmith::detail::scan
