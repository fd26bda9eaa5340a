// The CPU's part of a scan that is the same for every op: it moves tiles in and out.
#pragma once

#include "opsmith/scan/problem.h"

namespace opsmith::detail::scan {

constexpr int kLanes = 16;  // the rows that a vectorised loop takes

// Where a track is in a tile. Its lanes are next to each other.
struct Place {
  char* data;
  Index entry_bytes;
};

struct Tile {
  const Place* places;  // one for each track
  Index pitch;          // from one component to the next, in lanes
  int lanes;            // a multiple of kLanes
  Span span;
};

// Sweeps one tile.
using Loop = void (*)(const Tile& tile, const void* params);

// `first` is the sweep that must come before a second derivative's.
void run_tiles(Problem& problem, Loop first, Loop main, const void* params);

}  // namespace opsmith::detail::scan
