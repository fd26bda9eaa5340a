#include "opsmith/scan/tiles.h"

#include <bit>
#include <cstring>
#include <memory>

#include "opsmith/core/staging.h"
#include "opsmith/core/threads.h"

namespace opsmith::detail::scan {
namespace {

constexpr Index kTileNumbers = 8192;   // of one track. So all of them stay in the L2 cache
constexpr Index kTaskNumbers = 16384;  // less work does not pay for a thread

// Neither size depends on the number of threads, so no sum does.
struct Tiling {
  Index lanes, steps;

  // Also forms the problem's groups.
  explicit Tiling(Problem& problem) {
    const Index interval = problem.scheme.interval, room = kTileNumbers / problem.scheme.components;
    // Wide tiles make long reads, but leave few to share out.
    const Index wide = std::min(problem.rows.lanes() / 4, room / interval);
    const Index fewest = problem.has_use_for_groups() ? 4 * kLanes : kLanes;
    const bool is_narrow = problem.lies_along_steps() && problem.length > 2 * interval;
    lanes = std::max<Index>(is_narrow ? 0 : std::bit_floor(std::uint64_t(wide)), fewest);
    problem.form_groups(problem.has_use_for_groups() ? lanes : 1);
    steps =
        std::clamp<Index>(std::bit_floor(std::uint64_t(room / lanes)), interval, problem.period);
  }
};

// One thread's tile.
class Stage {
 public:
  Stage(const Problem& problem, const Tiling& tiling, Sweep sweep)
      : problem_(problem),
        tiling_(tiling),
        sweep_(sweep),
        tracks_(problem.tracks_of(sweep)),
        pitch_(tiling.lanes + kLanes) {
    // Absent tracks read zeros from the first part, and write to the second.
    const Index spare = pitch_ * problem.scheme.state_size * sizeof(Index);
    std::vector<Index> starts{2 * spare};
    for (const Track& track : tracks_)
      starts.push_back(starts.back() + entries(track) * bytes(track));
    memory_.reset(new Line[cdiv(starts.back(), sizeof(Line))]);
    char* memory = memory_[0].bytes;
    std::memset(memory, 0, spare);
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      const Track& track = tracks_[i];
      if (track.components == 0) {
        places_.push_back({memory + (std::ssize(places_) < problem.launch.reads ? 0 : spare), 0});
      } else {
        places_.push_back({memory + starts[i], track.pace == Pace::once ? 0 : bytes(track)});
      }
    }
    copies_ = places_;
  }

  // Sweeps the steps from `begin` to `end` of some rows.
  void run(Index first_lane, Index begin, Index end, Loop loop, const void* params) {
    find_runs(first_lane);
    const Segment segment{begin, end, static_cast<int>(tiling_.steps), sweep_ == Sweep::reverse};
    for (Index done = 0; done < segment.extent(); done += tiling_.steps) {
      span_ = segment.span(done, problem_.sweeping());
      choose_places();
      for_tracks(false, [&](auto... types) { load(types...); });
      loop({places_.data(), pitch_, static_cast<int>(cdiv(used_, kLanes) * kLanes), span_}, params);
      for_tracks(true, [&](auto... types) { store(types...); });
    }
  }

 private:
  // Lanes whose rows differ only in their first coordinate.
  struct Run {
    Index lane, count;
    Index coordinates[3];
  };

  Index bytes(const Track& track) const { return track.components * pitch_ * track.lane_bytes(); }

  // A sum over the steps has one more, for its total.
  Index entries(const Track& track) const {
    if (track.pace == Pace::once) return 1;
    if (track.pace == Pace::chunk) return tiling_.steps / problem_.scheme.interval;
    return track.data ? tiling_.steps + (track.pace == Pace::period) : problem_.scheme.interval;
  }

  void find_runs(Index first_lane) {
    const Rows& rows = problem_.rows;
    const Index count = std::min(tiling_.lanes, rows.lanes() - first_lane);
    runs_.clear();
    for (Index lane = 0; lane < count;) {
      const Index first = (first_lane + lane) % rows.width, rest = (first_lane + lane) / rows.width;
      const Index size = std::min(count - lane, rows.sizes[0] - first);
      runs_.push_back({lane, size, {first, rest % rows.sizes[1], rest / rows.sizes[1]}});
      used_ = lane + size;
      lane += rows.width - first;
    }
  }

  template <class Stored>
  static Stored* find(Stored* data, const Track& track, const Run& run, Index entry, int size = 1) {
    Index offset = entry * track.entry_stride;
    for (int i = 0; i < 3; ++i) offset += run.coordinates[i] * track.row_strides[i];
    return data + offset * size;
  }

  // A tensor that already lies as a tile does needs no copy.
  void choose_places() {
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      const Track& track = tracks_[i];
      const int size = size_of(track.dtype);
      const bool is_direct = track.pace == Pace::step && track.components == 1 &&
                             !track.is_shared && track.row_strides[0] == 1 &&
                             size == track.lane_bytes() && runs_.size() == 1 && used_ % kLanes == 0;
      places_[i] = is_direct ? Place{find(track.data, track, runs_[0], span_.first, size),
                                     track.entry_stride * size}
                             : copies_[i];
    }
  }

  template <class Body>
  void for_tracks(bool written, const Body& body) {
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      const Track& track = tracks_[i];
      if (!track.moves(written, span_) || places_[i].data != copies_[i].data) continue;
      with_types(track.dtype, [&]<class Stored, class Lane>(Stored, Lane) {
        body(&track, reinterpret_cast<Stored*>(track.data),
             reinterpret_cast<Lane*>(places_[i].data));
      });
    }
  }

  // Some entries of a track: the first, its number in the tile, and how many.
  struct Range {
    Index first, in_tile, count;
  };

  Range range(const Track& track) const {
    if (track.pace == Pace::once) return {0, 0, 1};
    const Index each = track.pace == Pace::chunk ? problem_.scheme.interval : 1;
    const Index origin = span_.first / each, first = std::max(origin, track.begin);
    return {first, first - origin, origin + cdiv(span_.steps, each) - first};
  }

  template <bool IsLoad, class Stored, class Lane>
  void move(const Track& track, Stored* data, Lane* tile, const Run& run,
            const Range& range) const {
    const Index across = track.row_strides[0], along = track.entry_stride;
    const Index entry = track.components * pitch_;
    data = find(data, track, run, range.first);
    tile += range.in_tile * entry + run.lane;
    const auto copy = [](Stored* data, Index data_inner, Index data_outer, Lane* tile, Index inner,
                         Index outer, Index columns, Index rows) {
      if constexpr (IsLoad) {
        copy_tile(tile, inner, outer, data, data_inner, data_outer, columns, rows);
      } else {
        copy_tile(data, data_inner, data_outer, tile, inner, outer, columns, rows);
      }
    };
    const bool is_along = range.count > 1 && (std::abs(along) < across || run.count < 4);
    for (int i = 0; i < track.components; ++i, data += track.component_stride, tile += pitch_) {
      is_along ? copy(data, along, across, tile, entry, 1, range.count, run.count)
               : copy(data, across, along, tile, 1, entry, run.count, range.count);
    }
  }

  template <class Stored, class Lane>
  void load(const Track* track, Stored* data, Lane* tile) const {
    const Range own = range(*track);
    for (const Run& run : runs_) move<true>(*track, data, tile, run, own);
    // Lanes past the end repeat the last, so the op sees only real values.
    Lane* last = tile + own.in_tile * track->components * pitch_ + used_ - 1;
    if (used_ % kLanes != 0)
      copy_tile(last + 1, 1, pitch_, last, 0, pitch_, kLanes - used_ % kLanes,
                own.count * track->components);
  }

  template <class Stored, class Lane>
  void store(const Track* track, Stored* data, Lane* tile) const {
    Range own = range(*track);
    if constexpr (std::is_floating_point_v<Lane>) {
      if (track->is_shared) {
        add_lanes(tile, own.count * track->components);
        Run group = runs_[0];
        group.count = 1, group.coordinates[0] /= tiling_.lanes;
        return move<false>(*track, data, tile, group, own);
      }
      if (track->pace == Pace::period) {
        add_steps(tile, track->components * pitch_);
        if (span_.first % problem_.period != 0) return;
        own = {span_.first / problem_.period, tiling_.steps, 1};
      }
    }
    for (const Run& run : runs_) move<false>(*track, data, tile, run, own);
  }

  // Leaves the sum of each line's lanes in its first.
  template <class F>
  void add_lanes(F* tile, Index lines) const {
    vectorised([=, pitch = pitch_, used = used_] {
      for (F* line = tile; line < tile + lines * pitch; line += pitch) {
        for (Index count = used; count > 1; count = cdiv(count, 2)) {
          OP_SIMD
          for (Index i = 0; i < count / 2; ++i) line[i] += line[cdiv(count, 2) + i];
        }
      }
    });
  }

  // Adds the tile's steps to the total of their period.
  template <class F>
  void add_steps(F* tile, Index entry) const {
    F* total = tile + tiling_.steps * entry;
    if (span_.is_first || (span_.first + tiling_.steps) % problem_.period == 0)
      std::fill_n(total, entry, 0);
    vectorised([=, steps = span_.steps, pitch = pitch_, lanes = cdiv(used_, kLanes) * kLanes] {
      for (Index line = 0; line < steps * entry; line += pitch) {
        F* sums = total + line % entry;
        OP_SIMD
        for (Index i = 0; i < lanes; ++i) sums[i] += tile[line + i];
      }
    });
  }

  const Problem& problem_;
  const Tiling& tiling_;
  const Sweep sweep_;
  const std::vector<Track> tracks_;
  const Index pitch_;  // a little more than the lanes, which spreads the lines over the cache
  std::unique_ptr<Line[]> memory_;
  std::vector<Place> copies_;  // in that memory
  std::vector<Place> places_;  // those, or the tensors themselves
  std::vector<Run> runs_;
  Index used_ = 0;  // lanes
  Span span_{};
};

}  // namespace

void run_tiles(Problem& problem, Loop first, Loop main, const void* params) {
  const Tiling tiling(problem);
  const auto run = [&](Sweep sweep, Loop loop, Index begin, Index end) {
    const Index numbers =
        tiling.lanes * std::max<Index>(end - begin, 1) * problem.scheme.state_size;
    const Index tasks = cdiv(problem.rows.lanes(), tiling.lanes);
    parallel_ranges(tasks, cdiv(kTaskNumbers, numbers), [&](Index first_task, Index end_task) {
      Stage stage(problem, tiling, sweep);
      for (Index i = first_task; i < end_task; ++i)
        stage.run(i * tiling.lanes, begin, end, loop, params);
    });
  };
  if (first) {
    problem.save_checkpoints();
    run(Sweep::checkpoint, first, 0, problem.length);
  }
  problem.for_windows([&](Index begin, Index end) { run(problem.main_sweep(), main, begin, end); });
}

}  // namespace opsmith::detail::scan
