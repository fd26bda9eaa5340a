#include "opsmith/rowwise/strips.h"

#include <cstring>
#include <memory>

#include "opsmith/core/staging.h"
#include "opsmith/core/threads.h"

namespace opsmith::detail::rowwise {
namespace {

constexpr Index kMostSteps = 512;      // of a strip
constexpr Index kShortRow = 48;        // shorter rows take a lane each
constexpr Index kMostTogether = 4;     // strips that take their steps in turn
constexpr Index kTaskElements = 8192;  // less work does not pay for a thread
// These are fixed, so that sums do not depend on the number of threads.
constexpr Index kMostTasks = 64;
constexpr Index kFewTiles = 8;  // with fewer, threads share each row instead

using Memory = std::unique_ptr<Line[]>;

Index padded(Index count) { return cdiv(count, kLanes) * kLanes; }
Memory allocate(Index bytes) { return Memory(new Line[cdiv(bytes, sizeof(Line))]); }
char* bytes_of(const Memory& memory) { return reinterpret_cast<char*>(memory.get()); }

// What is staged at once: some elements of some rows that differ in their first coordinate.
struct Tile {
  Index row, rows;
  Index first, columns;
};

// How a problem is cut into tiles.
struct Tiling {
  const Problem& problem;
  const Loops& loops;
  std::vector<Operand> operands = problem.operands;  // and then one for each saved number
  bool is_across = problem.is_across || (problem.length < kShortRow && problem.counts[0] >= 4);
  Index columns, pieces;  // a row is cut into pieces of so many columns
  Index rows, runs;       // and the first coordinate into runs of so many rows

  Tiling(const Problem& problem, const Loops& loops) : problem(problem), loops(loops) {
    for (int i = 0; i < loops.saved; ++i) {
      Operand number = operands[loops.saved_slot];
      number.data += i * number.stride;
      operands.push_back(number);
    }
    if (loops.saved_slot >= 0) operands[loops.saved_slot].data = nullptr;
    columns =
        std::clamp<Index>(problem.length, 1, is_across ? 2 * kMostSteps : kMostSteps * kLanes);
    pieces = std::max<Index>(cdiv(problem.length, columns), 1);
    // Across memory, a wide tile makes long reads. An odd width spreads them over the cache.
    const Index elements = (problem.is_across ? 4 : 1) * kMostSteps * kLanes / 2;
    rows = is_across ? (elements / kLanes / columns | 1) * kLanes
                     : std::max<Index>(elements / columns, 1);
    if (pieces > 1) rows = is_across ? kLanes : 1;
    rows = std::min({rows, problem.counts[0], Index{63} * kLanes});
    runs = cdiv(problem.counts[0], rows);
  }

  bool is_read(int slot) const {
    return (slot < std::ssize(problem.operands) ? slot : loops.saved_slot) < problem.reads;
  }
  Index per_group() const { return problem.group_rows / problem.counts[0] * runs; }

  Tile tile(Index number, Index piece) const {
    const Index start = number % runs * rows, first = piece * columns;
    return {number / runs * problem.counts[0] + start, std::min(rows, problem.counts[0] - start),
            first, std::min(columns, problem.length - first)};
  }
};

// One thread's copy of a tile, in the op's compute type. Each operand's is a matrix, with whole
// vectors in each line. A line is a row, or across memory it is one column of all rows.
class Stage {
 public:
  explicit Stage(const Tiling& tiling, const void* params)
      : tiling_(tiling),
        params_(params),
        parts_(tiling.operands.size()),
        arrays_(parts_.size() * kMostTogether),
        step_bytes_(parts_.size()) {
    const Index padded_rows = padded(tiling.rows);
    const Index padded_columns = padded(tiling.columns);
    std::vector<Index> starts{0};
    for (std::size_t slot = 0; slot < parts_.size(); ++slot) {
      const Operand& operand = tiling.operands[slot];
      const Index values = tiling.is_across
                               ? padded_rows * (operand.is_per_row ? 1 : tiling.columns)
                               : tiling.rows * (operand.is_per_row ? kLanes : padded_columns);
      // An absent tensor's type is not known here.
      const int size = operand.data ? size_of(compute_dtype(operand.dtype)) : 8;
      starts.push_back(starts.back() + (operand.data ? values : kLanes) * size + sizeof(Line));
    }
    memory_ = allocate(starts.back());
    for (std::size_t slot = 0; slot < parts_.size(); ++slot) {
      parts_[slot].memory = parts_[slot].origin = bytes_of(memory_) + starts[slot];
      if (!tiling.operands[slot].data) std::memset(parts_[slot].memory, 0, kLanes * 8);
    }
  }

  Index strips() const { return tiling_.is_across ? cdiv(tile_.rows, kLanes) : tile_.rows; }

  // Makes a tile the current one, and copies in what the pass reads of it.
  void load(const Tile& tile) {
    tile_ = tile;
    for (int slot = 0; slot < std::ssize(parts_); ++slot) {
      const Operand& operand = tiling_.operands[slot];
      if (!operand.data) continue;
      Part& part = parts_[slot];
      const Matrix matrix = matrix_of(operand);
      const Index size = size_of(compute_dtype(operand.dtype)), width = padded(matrix.width);
      const bool is_direct = !tiling_.is_across && !operand.is_per_row && !operand.is_summed &&
                             size_of(operand.dtype) == size && operand.stride == size &&
                             width == matrix.width;
      // A tensor that is the same in all rows, as a weight is, takes one strip's room.
      const bool is_shared = tiling_.is_read(slot) && operand.row_strides[0] == 0;
      Matrix own = matrix;
      if (is_shared) (tiling_.is_across ? own.width : own.lines) = 1;
      const Index pitch = tiling_.is_across && is_shared ? kLanes : width;
      part.origin = is_direct ? matrix.data : part.memory;
      part.strip_bytes = is_shared   ? 0
                         : is_direct ? matrix.line_stride
                                     : (tiling_.is_across ? kLanes : pitch) * size;
      step_bytes_[slot] = operand.is_per_row ? 0 : (tiling_.is_across ? pitch : kLanes) * size;
      if (!is_direct && tiling_.is_read(slot) && part.staged != own)
        copy_in(operand, part.staged = own, part.memory, pitch);
    }
  }

  Strip strip(Index number, void* rows) {
    char** arrays = &arrays_[number % kMostTogether * parts_.size()];
    for (std::size_t slot = 0; slot < parts_.size(); ++slot)
      arrays[slot] = parts_[slot].origin + number * parts_[slot].strip_bytes;
    const int steps = tiling_.is_across ? tile_.columns : cdiv(tile_.columns, kLanes);
    return {arrays,
            step_bytes_.data(),
            steps,
            tiling_.is_across,
            tile_.first,
            tiling_.problem.length,
            tiling_.problem.present,
            params_,
            rows};
  }

  // Copies out the per_row results, or else the others. Summed ones are added to `sums`, which has
  // a row's length for each.
  void store(bool per_row, double* sums) {
    for (int slot = 0; slot < std::ssize(parts_); ++slot) {
      const Operand& operand = tiling_.operands[slot];
      const Part& part = parts_[slot];
      if (!operand.data || tiling_.is_read(slot) || operand.is_per_row != per_row ||
          part.origin != part.memory)
        continue;
      const Matrix matrix = matrix_of(operand);
      const Index pitch = padded(matrix.width);
      with_types(operand.dtype, [&]<class Stored, class Lane>(Stored, Lane) {
        Lane* from = reinterpret_cast<Lane*>(part.memory);
        if (!operand.is_summed) {
          copy_tile(reinterpret_cast<Stored*>(matrix.data), matrix.stride / sizeof(Stored),
                    matrix.line_stride / sizeof(Stored), from, 1, pitch, matrix.width,
                    matrix.lines);
        } else if constexpr (std::is_floating_point_v<Lane>) {
          add_rows(sums + tile_.first, from, pitch);
          sums += tiling_.problem.length;
        }
      });
    }
  }

  // Takes the per_row results from another stage of the same strip.
  void share_rows(const Stage& other) {
    for (int slot = 0; slot < std::ssize(parts_); ++slot) {
      const Operand& operand = tiling_.operands[slot];
      if (operand.is_per_row && !tiling_.is_read(slot) && &other != this)
        std::memcpy(parts_[slot].memory, other.parts_[slot].memory,
                    kLanes * (operand.data ? size_of(compute_dtype(operand.dtype)) : 8));
    }
  }

 private:
  // An operand's part of a tile, in its own memory. Strides are in bytes.
  struct Matrix {
    char* data = nullptr;
    Index width = 0, stride = 0, lines = 0, line_stride = 0;
    bool operator==(const Matrix&) const = default;
  };

  struct Part {
    char* memory;
    char* origin;  // that, or the tensor itself
    Index strip_bytes = 0;
    Matrix staged;
  };

  Matrix matrix_of(const Operand& operand) const {
    const Index stride = operand.is_per_row ? 0 : operand.stride;
    char* data = operand.data + tiling_.problem.offset(operand, tile_.row) + tile_.first * stride;
    const Index columns = operand.is_per_row ? 1 : tile_.columns;
    return tiling_.is_across ? Matrix{data, tile_.rows, operand.row_strides[0], columns, stride}
                             : Matrix{data, columns, stride, tile_.rows, operand.row_strides[0]};
  }

  // Lanes past the end repeat the last value, so the op sees only real ones.
  static void copy_in(const Operand& operand, const Matrix& matrix, char* memory, Index pitch) {
    with_types(operand.dtype, [&]<class Stored, class Lane>(Stored, Lane) {
      Lane* to = reinterpret_cast<Lane*>(memory);
      copy_tile(to, 1, pitch, reinterpret_cast<const Stored*>(matrix.data),
                matrix.stride / sizeof(Stored), matrix.line_stride / sizeof(Stored), matrix.width,
                matrix.lines);
      if (matrix.width < pitch)
        copy_tile(to + matrix.width, 1, pitch, to + matrix.width - 1, 0, pitch,
                  pitch - matrix.width, matrix.lines);
    });
  }

  template <class F>
  void add_rows(double* sums, F* from, Index pitch) const {
    vectorised([=, tile = tile_, is_across = tiling_.is_across] {
      for (Index row = 0; !is_across && row < tile.rows; ++row) {
        OP_SIMD
        for (Index i = 0; i < tile.columns; ++i) sums[i] += from[row * pitch + i];
      }
      if (!is_across) return;
      const F zero = 0;
      copy_tile(from + tile.rows, 1, pitch, &zero, 0, 0, pitch - tile.rows, tile.columns);
      // Each line is first cut to four sums. Those of several lines then fill a vector.
      constexpr Index kLines = 64;
      typedef F Four __attribute__((vector_size(4 * sizeof(F)), aligned(sizeof(F))));
      for (Index first = 0; first < tile.columns; first += kLines) {
        const Index lines = std::min(kLines, tile.columns - first);
        Four fours[kLines];
        for (Index i = 0; i < lines; ++i) {
          const Four* line = reinterpret_cast<const Four*>(from + (first + i) * pitch);
          Four total = {};
          for (const Four* next = line; next < line + pitch / 4; next += 4)
            total += (next[0] + next[1]) + (next[2] + next[3]);
          fours[i] = total;
        }
        const F* parts = reinterpret_cast<const F*>(fours);
        OP_SIMD
        for (Index i = 0; i < lines; ++i)
          sums[first + i] +=
              (parts[4 * i] + parts[4 * i + 1]) + (parts[4 * i + 2] + parts[4 * i + 3]);
      }
    });
  }

  const Tiling& tiling_;
  const void* params_;
  Memory memory_;
  std::vector<Part> parts_;
  std::vector<char*> arrays_;
  std::vector<Index> step_bytes_;
  Tile tile_{};
};

// Runs the op on one thread's tiles.
class Worker {
 public:
  Worker(const Tiling& tiling, const void* params, const Host& host)
      : tiling_(tiling),
        loops_(tiling.loops),
        params_(params),
        host_(host),
        stage_(tiling, params),
        segments_(std::min(tiling.pieces, kMostTasks)),
        together_(tiling.is_across || tiling.columns > 512 ? 1 : kMostTogether),
        rows_(allocate(together_ * loops_.rows_bytes)),
        sums_(allocate(std::max(segments_, together_) * loops_.sums_bytes)) {}

  void run(Index number, double* gradients) {
    stage_.load(tiling_.tile(number, 0));
    tiling_.pieces == 1 ? run_whole(gradients) : run_in_pieces(number, gradients);
  }

 private:
  void check(const char* failure) const {
    if (failure) host_.fail(failure);
  }

  void* rows_of(Index strip) const { return bytes_of(rows_) + strip * loops_.rows_bytes; }
  void* sums_of(Index i) const { return bytes_of(sums_) + i * loops_.sums_bytes; }

  // Each step of a row waits for the one before. So several strips take each step in turn, and the
  // processor overlaps them.
  void run_whole(double* gradients) {
    for (Index first = 0; first < stage_.strips(); first += together_) {
      const Index count = std::min(together_, stage_.strips() - first);
      Strip strips[kMostTogether];
      for (Index i = 0; i < count; ++i)
        loops_.start(strips[i] = stage_.strip(first + i, rows_of(i)));
      for (int sweep = 0; sweep < std::max(loops_.sweeps, 1); ++sweep) {
        for (Index i = 0; loops_.sweeps > 0 && i < count; ++i)
          loops_.add(sweep, strips[i], sums_of(i), true);
        for (Index i = 0; i < count; ++i) check(loops_.end(sweep, strips[i], sums_of(i)));
      }
      for (Index i = 0; loops_.has_last_sweep && i < count; ++i) check(loops_.write(strips[i]));
    }
    stage_.store(true, nullptr);
    stage_.store(false, gradients);
  }

  // Calls body(stage, segment, is_first) on each piece of a tile's one strip. A segment is a run of
  // pieces. Unless threads already have tiles of their own, they share the segments.
  template <class Body>
  void for_pieces(Index number, const Body& body) {
    parallel_ranges(segments_, 2, [&](Index begin, Index end) {
      const std::unique_ptr<Stage> own(end - begin < segments_ ? new Stage(tiling_, params_)
                                                               : nullptr);
      Stage& stage = own ? *own : stage_;
      for (Index segment = begin; segment < end; ++segment) {
        const Index first = segment * tiling_.pieces / segments_;
        for (Index piece = first; piece < (segment + 1) * tiling_.pieces / segments_; ++piece) {
          stage.load(tiling_.tile(number, piece));
          body(stage, segment, piece == first);
        }
      }
    });
  }

  void run_in_pieces(Index number, double* gradients) {
    loops_.start(stage_.strip(0, rows_.get()));
    for (int sweep = 0; sweep < std::max(loops_.sweeps, 1); ++sweep) {
      if (loops_.sweeps > 0) {
        for_pieces(number, [&](Stage& stage, Index segment, bool is_first) {
          loops_.add(sweep, stage.strip(0, rows_.get()), sums_of(segment), is_first);
        });
      }
      const Strip strip = stage_.strip(0, rows_.get());
      for (Index i = 1; loops_.sweeps > 0 && i < segments_; ++i)
        loops_.join(sweep, strip, sums_of(0), sums_of(i));
      check(loops_.end(sweep, strip, sums_of(0)));
    }
    stage_.store(true, nullptr);
    if (!loops_.has_last_sweep) return;
    for_pieces(number, [&](Stage& stage, Index, bool) {
      stage.share_rows(stage_);
      check(loops_.write(stage.strip(0, rows_.get())));
      stage.store(false, gradients);
    });
  }

  const Tiling& tiling_;
  const Loops& loops_;
  const void* params_;
  const Host& host_;
  Stage stage_;
  Index segments_, together_;
  Memory rows_, sums_;
};

void write_gradients(const Problem& problem, Index group, const double* sums) {
  for (const Operand& operand : problem.operands) {
    if (!operand.is_summed) continue;
    char* to = operand.data + problem.offset(operand, group * problem.group_rows);
    with_types(operand.dtype, [&]<class Stored, class Lane>(Stored, Lane) {
      for (Index i = 0; i < problem.length; ++i)
        *reinterpret_cast<Stored*>(to + i * operand.stride) = static_cast<Lane>(sums[i]);
    });
    sums += problem.length;
  }
}

}  // namespace

void run_strips(const Problem& problem, const Loops& loops, const void* params, const Host& host) {
  const Tiling tiling(problem, loops);
  const Index tiles = tiling.per_group(), width = problem.summed * problem.length;
  const Index elements = problem.group_rows * std::max<Index>(problem.length, 1);
  // A task is a run of one group's tiles. Its sums of gradients stay small beside its work.
  const bool shares_rows = tiling.pieces > 1 && tiles * problem.groups < kFewTiles;
  const Index most =
      std::min(cdiv(kMostTasks, problem.groups), width ? cdiv(problem.group_rows, 32) + 1 : tiles);
  const Index splits =
      shares_rows ? 1 : std::clamp<Index>(elements / kTaskElements, 1, std::min(most, tiles));
  const Index tasks = splits * problem.groups;
  const std::unique_ptr<double[]> split_sums(new double[splits > 1 ? tasks * width : 0]);

  const auto run_tasks = [&](Index begin, Index end) {
    Worker worker(tiling, params, host);
    std::vector<double> own_sums(splits > 1 ? 0 : width);
    for (Index task = begin; task < end; ++task) {
      double* sums = splits > 1 ? &split_sums[task * width] : own_sums.data();
      std::fill_n(sums, width, 0.0);
      const Index group = task / splits, split = task % splits;
      for (Index i = split * tiles / splits; i < (split + 1) * tiles / splits; ++i)
        worker.run(group * tiles + i, sums);
      if (splits == 1) write_gradients(problem, group, sums);
    }
  };
  shares_rows ? run_tasks(0, tasks)
              : parallel_ranges(tasks, cdiv(2 * kTaskElements * splits, elements), run_tasks);

  for (Index group = 0; splits > 1 && width > 0 && group < problem.groups; ++group) {
    fold(&split_sums[group * splits * width], splits, width);
    write_gradients(problem, group, &split_sums[group * splits * width]);
  }
}

}  // namespace opsmith::detail::rowwise
