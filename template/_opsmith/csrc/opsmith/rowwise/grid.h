// How a GPU's threads share a rowwise problem.
//
// A thread holds up to 32 elements of a row in registers, through all sweeps. The threads that hold
// one row are a *team*, whose size follows the row's length:
//
//   length     team                             a sum goes through
//   96         8 lanes of a warp: a *squad*     shuffles
//   768        3 squads of 16 lanes             then shared memory
//   32768      8 blocks, each with a *part*     or the shared memory of their cluster
//   262144     64 blocks                        or else a mailbox in global memory
//
// A row that is longer than the GPU holds is cut into *chunks*, which each sweep reads again. So is
// a long one that needs only one sweep. Where rows lie across memory, as the channels of NCHW do,
// neighbouring lanes take neighbouring rows, and a team's threads lie so many lanes apart.
//
// Blocks loop over rows. Each thread so meets the same columns every time, keeps a weight in
// registers, and sums the weight's gradient in memory of its own.
#pragma once

#include <functional>
#include <optional>

#include "opsmith/core/divider.h"
#include "opsmith/rowwise/problem.h"

namespace opsmith::detail::rowwise {

constexpr int kMostThreads = 512;
constexpr int kPack = 4;
constexpr int kInboxBytes = 16;  // at the start of each buffer for exchanges

// How a kernel reaches memory. Only float32's forward and backward have all three kernels.
enum class Access {
  packs,     // four elements at once, from dense and aligned rows
  elements,  // at any strides, with offsets of 32 bits
  any,       // a small kernel for all else
};

constexpr int width_of(Access access) { return access == Access::packs ? kPack : 1; }

// How often a thread loads its elements of a tensor.
enum Loads : int { kNever, kOncePerTask, kForEachRow };

// An operand as the kernel walks it. Strides count accesses.
struct Track {
  char* data;
  Index stride, row_strides[3];
  unsigned size;  // of an element
  int dtype;
  Loads loads;
  int sum;  // its number among the summed gradients, or -1
};

struct Grid {
  Index length, chunk_length, last_chunk;
  unsigned piece;         // the elements of a row that a block holds at once
  unsigned elements;      // of each thread
  int across_bits;        // 2^this rows lie side by side in a warp
  int squad_bits;         // 2^this lanes hold a squad of each of those rows
  unsigned squad_mask;    // the bits of a lane's number in which the lanes of a squad differ
  unsigned squads;        // of a team, that exchange their sums through shared memory
  unsigned joining_mask;  // as squad_mask, once each lane has been dealt one of those sums
  int is_cluster;         // a row's blocks are one
  int prefetches;
  unsigned threads, rows_per_block;
  Divider<unsigned> lanes;    // a block's threads for one row
  Divider<unsigned> spacing;  // elements from one of a thread's accesses to the next
  Divider<unsigned> parts;    // blocks for one row
  Divider<unsigned> splits;   // runs of blocks that share a group
  Divider<unsigned> counts[2];
  unsigned group_rows, tasks, crews;  // a crew is `parts` blocks, and a task one split of a group
  unsigned exchange_bytes, shared_bytes;
  int summed;  // gradients
  std::uint64_t present;
  Index part_numel;                  // of each summed gradient, for one split
  std::uint64_t* mailbox = nullptr;  // null unless a row's blocks need one
  void* gradient_sums = nullptr;     // null if they are in shared memory
};

// What a kernel asks of its grid.
struct Demand {
  Access access;
  int most_elements;
  bool may_chunk;
  int chunks;  // that a thread should loop over, if it holds too little to pay for a reduction
  int sweeps;  // all of them
  bool reduces;
  int sums_bytes;      // of one thread, in its largest sweep
  int gradient_bytes;  // of one thread's sums of one gradient
  int real_bytes;
};

struct Gpu {
  Index processors, most_shared_bytes;
  bool has_clusters;
  // How many blocks run at once, in clusters of so many.
  std::function<Index(unsigned threads, unsigned shared_bytes, unsigned cluster)> resident_blocks;
};

// Whether a kernel with this access can reach all the tensors.
bool suits(const Problem& problem, Access access);

// Leaves the pointers to scratch memory null. Only a kernel that may not chunk can get none.
std::optional<Grid> plan_grid(const Problem& problem, const Demand& demand, const Gpu& gpu);

Track track_of(const Operand& operand, const Problem& problem, const Grid& grid, Access access);

}  // namespace opsmith::detail::rowwise
