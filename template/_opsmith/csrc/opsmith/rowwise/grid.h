// How a GPU's threads share a rowwise problem.
//
// A thread holds up to 16 elements of a row in registers, through all sweeps. The threads that hold
// one row are a *team*, whose size follows the row's length:
//
//   length    team                            a sum goes through
//   96        8 lanes of a warp               shuffles
//   4096      256 threads of a block          then shared memory
//   32768     8 blocks, each with a *part*    then a mailbox in global memory
//
// A row that is longer than the GPU holds is cut into *chunks*, which each sweep reads again. So is
// a long one that needs only one sweep. Where rows lie across memory, as the channels of NCHW do,
// neighbouring lanes take neighbouring rows, and a team's threads lie so many lanes apart.
//
// Blocks loop over rows. Each thread so meets the same columns every time, keeps a weight in
// registers, and sums the weight's gradient in memory of its own.
#pragma once

#include <functional>

#include "opsmith/core/divider.h"
#include "opsmith/rowwise/problem.h"

namespace opsmith::detail::rowwise {

constexpr int kMostThreads = 512;

// An operand as the kernel walks it. Strides are in bytes.
struct Track {
  char* data;
  Index stride, row_strides[3];
  Index pack_stride, element_stride;  // between a thread's packs, and between the elements of one
  Index pack_gap;                     // from a pack's last element to the next one's first
  DType dtype;
  std::uint8_t size;  // of an element
  bool is_vector;     // a pack is one aligned access
  bool is_steady;     // a thread's elements are the same in every row of a group
  std::int8_t sum;    // its number among the summed gradients, or -1
};

struct Grid {
  Index length, chunks;
  Index piece;          // the elements of a row that a block holds at once
  unsigned packs;       // of each thread
  bool is_packed;       // a pack's elements are neighbours. Otherwise neighbouring lanes' are
  int across_bits;      // 2^this rows lie side by side in a warp
  unsigned team_bits;   // the bits of a lane's number in which the lanes of a team differ
  unsigned team_warps;  // in one block
  unsigned threads, rows_per_block;
  Divider<unsigned> lanes;    // a block's threads for one row
  Divider<unsigned> spacing;  // elements from one of a thread's packs, or elements, to the next
  Divider<unsigned> parts;    // blocks for one row
  Divider<unsigned> splits;   // runs of blocks that share a group
  Divider<unsigned> counts[2];
  bool is_flat;                       // the rows have one coordinate
  unsigned group_rows, tasks, crews;  // a crew is `parts` blocks, and a task one split of a group
  unsigned exchange_bytes, shared_bytes;
  std::uint64_t present;
  std::uint64_t* mailbox;
  void* gradient_sums;  // null if they are in shared memory
};

// What a kernel asks of its grid.
struct Demand {
  int pack, most_packs;
  int chunks;      // that a thread should loop over, if it holds too little to pay for a reduction
  int sweeps;      // all of them
  int sums_bytes;  // of one thread, in its largest sweep
  int real_bytes;
};

struct Gpu {
  Index processors, most_shared_bytes;
  std::function<Index(unsigned threads, unsigned shared_bytes)> blocks_per_processor;
};

// Leaves the pointers to scratch memory null.
Grid plan_grid(const Problem& problem, const Demand& demand, const Gpu& gpu);

Track track_of(const Operand& operand, const Problem& problem, const Grid& grid, int pack);

}  // namespace opsmith::detail::rowwise
