#include "opsmith/scan/blocks.h"

#include <cmath>
#include <utility>

#include "opsmith/core/occupancy.h"

namespace opsmith::detail::scan {
namespace {

constexpr int kMostSteps = 128;         // of a tile
constexpr Index kFewestSplit = 1024;    // steps. Fewer take less time than two more launches
constexpr Index kFewestLanes = 48;      // on each processor. With fewer, reading twice is faster
constexpr Index kReservedBytes = 1024;  // by CUDA, for each block

int power_of_two(Index at_least) {
  return std::bit_ceil(std::uint64_t(std::max<Index>(at_least, 1)));
}
int log2_of(Index power) { return std::countr_zero(std::uint64_t(power)); }
Index round_up(Index number, Index to) { return cdiv(number, to) * to; }

int zero_bytes(const Problem& problem) {
  return round_up(problem.scheme.components * sizeof(Index), kMostPackBytes);
}

int entries_of(const Track& track, const Problem& problem, const Blocks& blocks) {
  const int interval = problem.scheme.interval;
  if (track.pace == Pace::chunk) return cdiv(blocks.steps, interval);
  if (track.pace != Pace::step) return 1;
  return track.data ? blocks.steps : std::min(blocks.steps, interval);
}

// One coordinate of a track's tile.
struct Axis {
  Bits* bits;
  Index extent;  // in the tile
  Index size;    // in the tensor. No pack may cross its end
  Index stride;
  int tile_bytes;
};

// Numbers a tile's elements in the order of memory, and finds whether they can go in packs.
void lay_packs(Route& route, const Problem& problem, int entries, int columns) {
  const Rows& rows = problem.rows;
  const Index across = route.is_shared ? cdiv(rows.sizes[0], kWarp) : rows.sizes[0];
  Axis axes[] = {
      {&route.component, power_of_two(route.components), route.components, route.component_stride,
       route.lane_bytes()},
      {&route.column, columns, across, route.row_strides[0], route.column_bytes},
      {&route.entry, entries, route.pace == Pace::step ? route.end : 1, route.entry_stride,
       route.entry_bytes},
  };
  const auto distance = [](const Axis& axis) {
    return axis.extent > 1 && axis.stride != 0 ? std::abs(axis.stride) : INT64_MAX;
  };
  std::stable_sort(axes, axes + 3, [&](auto& a, auto& b) { return distance(a) < distance(b); });
  int shift = 0;
  for (const Axis& axis : axes) {
    *axis.bits = {std::uint8_t(shift), std::uint8_t(axis.extent - 1)};
    if (axis.extent > 1) route.inner_elements = 1u << shift;
    shift += log2_of(axis.extent);
  }
  route.elements = 1u << shift;

  const Axis& inner = axes[0];
  const int size = size_of(route.dtype), width = pack_width(size);
  // Steps that go backwards in memory fill their part of the tile from its end.
  const Index last = inner.stride < 0 ? width - 1 : 0;
  bool fits = distance(inner) == 1 && inner.extent >= width && inner.size % width == 0 &&
              (reinterpret_cast<std::uintptr_t>(route.data) - last * size) % (width * size) == 0;
  for (const Axis& axis : axes) fits &= &axis == &inner || axis.stride % width == 0;
  for (int i = 1; i < 3; ++i) fits &= route.row_strides[i] % width == 0;
  if (!fits) return;
  route.width = width;
  route.pack_at = last * inner.tile_bytes;
  route.pack_bytes = last ? -inner.tile_bytes : inner.tile_bytes;
  route.pack_offset = -last;
}

// Cuts a long scan of few rows into segments.
void split(Blocks& blocks, Problem& problem, const Gpu& gpu) {
  const Index lanes = problem.rows.lanes(), length = problem.length;
  blocks.segments = 1, blocks.segment_steps = problem.window;
  if (!problem.scheme.may_split || problem.window < length ||
      lanes >= kFewestLanes * gpu.processors ||
      length * std::min(problem.scheme.components, 4) < kFewestSplit)
    return;
  // One thread joins a row's segments, so there should be no more of them than steps in each.
  const Index shortest =
      std::max<Index>({64, Index(std::sqrt(length)), cdiv(length * lanes, 256 * gpu.processors)});
  problem.period = std::min<Index>(power_of_two(shortest), problem.period);
  blocks.segment_steps = round_up(shortest, problem.period);
  blocks.segments = cdiv(length, blocks.segment_steps);
}

// Chooses the longest tile with which a processor holds enough lanes. Returns false if none fits.
bool fit_tile(Blocks& blocks, const Problem& problem, const Gpu& gpu, Index lanes_each) {
  const Index wanted =
      cdiv(std::min<Index>(lanes_each, problem.lies_along_steps() ? 128 : 512), blocks.lanes);
  const int longest = std::min<Index>(
      {kMostSteps, problem.period, power_of_two(std::min<Index>(problem.length, kMostSteps))});
  std::vector<std::vector<Track>> sweeps{problem.tracks_of(problem.main_sweep())};
  if (blocks.segments > 1) sweeps.push_back(problem.tracks_of(Sweep::summarise));
  for (blocks.steps = longest;; blocks.steps /= 2) {
    Index bytes = 0;
    for (const auto& tracks : sweeps)
      bytes = std::max(bytes, lay_routes(problem, blocks, tracks, nullptr));
    // Tracks that are not allocated yet need room for their offsets too.
    bytes += 2 * blocks.lanes * sizeof(Index);
    const Index held = (gpu.shared_bytes + kReservedBytes) / (bytes + kReservedBytes);
    blocks.resident = std::min(held * blocks.lanes, lanes_each);
    if (held >= wanted || blocks.steps <= problem.scheme.interval) return held > 0;
  }
}

}  // namespace

Blocks plan_blocks(Problem& problem, const Gpu& gpu) {
  Blocks blocks{};
  // A tile with groups has at least a warp's lanes. Very large states leave no room for that.
  for (const int group : {problem.has_use_for_groups() ? int{kWarp} : 1, 1}) {
    problem.form_groups(group);
    split(blocks, problem, gpu);
    const Index lanes_each = cdiv(problem.rows.lanes() * blocks.segments, gpu.processors);
    // A processor has four schedulers, and a block of 128 lanes gives each a warp.
    blocks.lanes = std::min(lanes_each >= 96   ? 128
                            : lanes_each >= 48 ? 64
                                               : 32,
                            power_of_two(std::min<Index>(problem.rows.lanes(), 128)));
    for (; blocks.lanes >= group; blocks.lanes /= 2) {
      if (fit_tile(blocks, problem, gpu, lanes_each)) return blocks;
    }
  }
  problem.launch.host.fail("its vectors do not fit in this GPU's shared memory");
  return blocks;
}

Grid grid_of(const Problem& problem, const Blocks& blocks) {
  const Rows& rows = problem.rows;
  return {.segment_blocks = make_divider<std::uint32_t>(cdiv(rows.lanes(), blocks.lanes)),
          .width = make_divider<std::uint32_t>(rows.width),
          .second = make_divider<std::uint32_t>(rows.sizes[1]),
          .first_size = static_cast<unsigned>(rows.sizes[0]),
          .all_lanes = static_cast<unsigned>(rows.lanes()),
          .lanes = blocks.lanes,
          .steps = blocks.steps,
          .zero_bytes = zero_bytes(problem),
          .segment_steps = blocks.segment_steps,
          .period = problem.period,
          .all = problem.sweeping()};
}

Index lay_routes(const Problem& problem, const Blocks& blocks, const std::vector<Track>& tracks,
                 Route* routes) {
  Index bytes = zero_bytes(problem);
  const auto take = [&](Index more) {
    return std::exchange(bytes, round_up(bytes + more, kMostPackBytes));
  };
  for (const Track& track : tracks) {
    Route route{track};
    if (track.components > 0) {
      route.column_shift = track.is_shared ? log2_of(kWarp) : 0;
      const int entries = entries_of(track, problem, blocks), size = track.lane_bytes();
      const int columns = blocks.lanes >> route.column_shift;
      // Odd pitches put the accesses of neighbouring threads in different banks.
      const int vector = track.components * size;
      route.column_bytes = vector % kMostPackBytes == 0 ? vector | kMostPackBytes : vector | size;
      const int pitch = columns * route.column_bytes +
                        (track.components == 1 && std::abs(track.entry_stride) == 1) * size;
      route.entry_bytes = track.pace == Pace::step || track.pace == Pace::chunk ? pitch : 0;
      route.at = take(Index{entries} * pitch);
      if (track.data) route.offsets_at = take(columns * sizeof(Index));
      route.entry_shift = track.pace == Pace::chunk    ? log2_of(problem.scheme.interval)
                          : track.pace == Pace::period ? log2_of(problem.period)
                                                       : 0;
      route.ahead = route.entry_bytes ? entries : 0;
      if (routes && track.data) lay_packs(route, problem, entries, columns);
    }
    if (routes) *routes++ = route;
  }
  return bytes;
}

}  // namespace opsmith::detail::scan
