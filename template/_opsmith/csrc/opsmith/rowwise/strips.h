// Walks a rowwise problem on the CPU.
//
// An op's own loops see only a *strip*: some steps of 16 lanes, in dense arrays of its compute
// type. If a row lies along memory, a strip is one row, and its element i is in step i / 16 and
// lane i % 16. If rows lie across memory, or are short, a strip is 16 rows, one in each lane.
// Either way a lane sums its own terms, so the loops vectorise with no change to the order of any
// sum. Strides, broadcasting, conversion, threads and weights' gradients are handled here.
#pragma once

#include "opsmith/core/vectorise.h"
#include "opsmith/rowwise/problem.h"

namespace opsmith::detail::rowwise {

constexpr int kLanes = 16;

// Combines all lanes, by halves.
template <int Count = kLanes, class T, class Combine>
OP_FN T fold_lanes(const T* lanes, const Combine& combine) {
  if constexpr (Count == 1) {
    return lanes[0];
  } else {
    T halves[Count / 2];
    OP_LANES
    for (int lane = 0; lane < Count / 2; ++lane)
      halves[lane] = combine(lanes[lane], lanes[lane + Count / 2]);
    return fold_lanes<Count / 2>(halves, combine);
  }
}

struct Strip {
  // For each slot, and then for each saved number. A per_row slot has only one step.
  char* const* arrays;
  const Index* step_bytes;
  int steps;
  bool is_across;
  Index first;  // the position of its first step's first lane
  Index length;
  std::uint64_t present;
  const void* params;
  void* rows;  // what the op knows of them
};

// An op's loops for one pass. `sums` has each lane's part of each sum of a sweep. Those that return
// text return null, or why the call must fail.
struct Loops {
  int sweeps;  // that reduce
  bool has_last_sweep;
  int saved_slot, saved;
  std::size_t rows_bytes, sums_bytes;
  void (*start)(const Strip&);
  void (*add)(int sweep, const Strip&, void* sums, bool is_first);
  void (*join)(int sweep, const Strip&, void* sums, void* more);
  // It is called for each sweep that reduces, or once if there is none.
  const char* (*end)(int sweep, const Strip&, void* sums);
  const char* (*write)(const Strip&);
};

void run_strips(const Problem& problem, const Loops& loops, const void* params, const Host& host);

}  // namespace opsmith::detail::rowwise
