// A scan's call as both devices see it: rows of steps, and a track for each tensor.
#pragma once

#include <algorithm>
#include <functional>

#include "opsmith/core/launch.h"

namespace opsmith::detail::scan {

enum class Sweep {
  advance,     // takes the steps of forward or of forward mode
  checkpoint,  // only saves the states, for a second derivative
  reverse,     // takes the steps of backward
  summarise,   // finds what a segment of the steps does, so that segments can run side by side
};

// The tracks that follow those of a pass's slots.
struct Extra {
  enum {
    checkpoints,  // the states at the start of each chunk of `interval` steps
    carried,      // what one step hands to the next
    history,      // the states before each step of one chunk
    count,
  };
};

// What a launch needs to know of an op.
struct Scheme {
  int interval, states, state_size, components;
  bool may_split;
};

constexpr int kMostSplitStates = 4;

// For each number of the states: its value, its gradient, and its slope by each state.
constexpr int summary_floats(int states) { return 2 + states; }

// What holds for all tiles of a call.
struct Sweeping {
  Index length;
  bool reverse;
  std::uint64_t present;  // a bit for each slot that is read
};

// The steps of a tile, counted in the order that forward takes them.
struct Span : Sweeping {
  Index first;
  int steps;
  bool is_first, is_last;  // among the tiles of its segment, in the order of the sweep
  bool opens, closes;      // the same among all tiles
};

// The steps that a thread or a block takes at one go. An empty scan has one tile too, which takes
// the initial states to the final ones.
struct Segment {
  Index begin, end;
  int tile_steps;  // a power of two, of which `begin` is a multiple
  bool backwards;

  OP_FN Index extent() const { return end > begin ? end - begin : 1; }

  // The tile that comes after so many steps.
  OP_FN Span span(Index done, const Sweeping& all) const {
    const Index last = (extent() - 1) & -Index{tile_steps};
    const Index first = begin + (backwards ? last - done : done);
    const bool at_start = first == 0, at_end = first + tile_steps >= all.length;
    return {all,
            first,
            static_cast<int>(end - first < tile_steps ? end - first : tile_steps),
            done == 0,
            done == last,
            backwards ? at_end : at_start,
            backwards ? at_start : at_end};
  }
};

// How often a track has an entry.
enum class Pace : std::uint8_t {
  step,
  chunk,
  period,  // a gradient that is summed over the steps has a part for each period of them
  once,    // for each segment
};

struct Track {
  char* data = nullptr;  // null if it is only in the tile, or absent
  Index entry_stride = 0, row_strides[3] = {}, component_stride = 0;  // in elements
  Index begin = 0, end = 0;                                           // the entries that exist
  int components = 0;                                                 // none if it is absent
  DType dtype = DType::float32;
  Pace pace = Pace::once;
  bool is_read = false, is_written = false;
  bool is_shared = false;      // it has one value for a whole group of rows
  bool is_of_segment = false;  // each segment writes its own entry, unlike that of a final state

  int lane_bytes() const { return size_of(compute_dtype(dtype)); }

  // Whether it goes into a tile before its steps, or else out of it after them.
  OP_FN bool moves(bool out, const Span& span) const {
    if (!data || !(out ? is_written : is_read)) return false;
    return pace != Pace::once || (!out            ? span.is_first
                                  : is_of_segment ? span.is_last
                                                  : span.closes);
  }
};

// The rows have three coordinates. Neighbours in the first run side by side, as lanes.
struct Rows {
  Index sizes[3] = {1, 1, 1};
  // The first size, rounded up to whole groups if a track is shared. So no group spans two values
  // of the other coordinates.
  Index width = 1;

  Index lanes() const { return width * sizes[1] * sizes[2]; }
};

class Problem {
 public:
  Problem(const Launch& launch, const Declaration& op, const Scheme& scheme, bool reverse);

  // Whether groups of neighbouring rows could share some track that changes with the steps.
  bool has_use_for_groups() const;
  // Whether most of the data has its steps, not its rows, next to each other in memory.
  bool lies_along_steps() const;

  // Rows in groups of this size share what they can. This also sets `window` and `period`.
  void form_groups(int size);
  // Gives a second derivative memory for its checkpoints.
  void save_checkpoints();
  // Calls sweep(first, end) for each window of steps, last first, and adds up the parts of
  // gradients.
  void for_windows(const std::function<void(Index, Index)>& sweep);

  Sweep main_sweep() const { return launch.pass.reverse ? Sweep::reverse : Sweep::advance; }
  Sweeping sweeping() const { return {length, reverse, present_}; }
  // The tracks of one sweep.
  std::vector<Track> tracks_of(Sweep sweep) const;
  // A track in new memory, with so many entries of so many floats.
  Track scratch_track(Index entries, int floats) const;

  const Launch& launch;
  const Scheme& scheme;
  const bool reverse;
  Index length = 1;
  // A broadcast input's gradient is first written in parts. Where those would take much memory,
  // backward takes only a window of steps at a time. That is a whole number of periods.
  Index window = 1, period = 1;
  Rows rows;

 private:
  int slots() const { return launch.pass.slots; }
  bool could_share(const Track& track) const;
  std::vector<Index> parts_of(int slot) const;
  void point_at(Track& track, const Buffer& buffer) const;

  std::vector<Track> tracks_;
  std::uint64_t present_ = 0;
  int group_ = 1;
};

}  // namespace opsmith::detail::scan
