#include "opsmith/pointwise/tiles.h"

#include <algorithm>
#include <memory>

#include "opsmith/core/staging.h"
#include "opsmith/core/threads.h"

namespace opsmith::detail::pointwise {
namespace {

constexpr Index kTile = 1024;       // elements
constexpr Index kTilesPerTask = 8;  // less work does not pay for a thread
constexpr Index kMaxSplits = 256;   // fixed, so that sums do not depend on the thread count

struct alignas(64) TileMemory {
  double values[kTile];
};

// A tile spans the first two dimensions.
struct Tile {
  Index position[kMaxRank];
  Index columns;
  Index rows;

  Index count() const { return columns * rows; }
};

// The tiles of a sweep, numbered apart along kept and reduced dimensions.
class Tiling {
 public:
  explicit Tiling(const Sweep& sweep) : sweep_(sweep) {
    std::fill_n(extent_, kMaxRank, 1);
    extent_[0] = std::min(sweep.sizes[0], kTile);
    extent_[1] = std::min(sweep.sizes[1], kTile / extent_[0]);
    for (int dim = 0; dim < sweep.rank; ++dim) {
      counts_[dim] = cdiv(sweep.sizes[dim], extent_[dim]);
      (sweep.is_reduced(dim) ? reduced : kept) *= counts_[dim];
    }
  }

  Tile tile(Index kept_index, Index reduced_index) const {
    Tile tile{};
    for (int dim = 0; dim < sweep_.rank; ++dim) {
      Index& index = sweep_.is_reduced(dim) ? reduced_index : kept_index;
      tile.position[dim] = index % counts_[dim] * extent_[dim];
      index /= counts_[dim];
    }
    tile.columns = std::min(extent_[0], sweep_.sizes[0] - tile.position[0]);
    tile.rows = std::min(extent_[1], sweep_.sizes[1] - tile.position[1]);
    return tile;
  }

  char* address(const Operand& operand, const Tile& tile) const {
    char* data = operand.data;
    for (int dim = 0; dim < sweep_.rank; ++dim) data += tile.position[dim] * operand.strides[dim];
    return data;
  }

  Index kept = 1;
  Index reduced = 1;

 private:
  const Sweep& sweep_;
  Index extent_[kMaxRank];
  Index counts_[kMaxRank];
};

// Whether the op's loop can use the operand's own memory.
bool is_direct(const Operand& operand, const Tile& tile) {
  const Index size = size_of(operand.dtype);
  return size >= 4 && !operand.summed && operand.strides[0] == size &&
         (tile.rows == 1 || operand.strides[1] == size * tile.columns);
}

// One thread's staging memory.
class Worker {
 public:
  Worker(const Sweep& sweep, const Tiling& tiling)
      : sweep_(sweep),
        tiling_(tiling),
        memory_(new TileMemory[sweep.operands.size()]),
        arrays_(sweep.operands.size()),
        staged_(sweep.reads) {
    for (int i = 0; i < sweep.reads; ++i) {
      if (!sweep.operands[i].data) memory_[i] = {};
    }
  }

  // Runs the op on a tile, and adds each summed result to its own tile of `sums`.
  void run(const Tile& tile, TileLoop loop, const void* params, TileMemory* sums) {
    const int slots = static_cast<int>(arrays_.size());
    for (int i = 0; i < slots; ++i) {
      const Operand& operand = sweep_.operands[i];
      const bool direct = operand.data && is_direct(operand, tile);
      arrays_[i] = direct ? static_cast<void*>(tiling_.address(operand, tile)) : &memory_[i];
      if (operand.data && !direct && i < sweep_.reads) stage(i, tile);
    }
    loop(arrays_.data(), tile.count(), sweep_.present(), params);
    for (int i = sweep_.reads; i < slots; ++i) {
      const Operand& operand = sweep_.operands[i];
      if (!operand.data || arrays_[i] != &memory_[i]) continue;
      operand.summed ? accumulate(i, tile, (sums++)->values) : store(i, tile);
    }
  }

 private:
  struct Staged {
    const char* data;
    Index columns, rows;
    bool operator==(const Staged&) const = default;
  };

  void stage(int slot, const Tile& tile) {
    const Operand& operand = sweep_.operands[slot];
    const Staged wanted{tiling_.address(operand, tile), tile.columns, tile.rows};
    if (staged_[slot] == wanted) return;  // a broadcast input often repeats
    staged_[slot] = wanted;
    with_types(operand.dtype, [&]<class Stored, class Lane>(Stored, Lane) {
      copy_tile(static_cast<Lane*>(arrays_[slot]), 1, tile.columns,
                reinterpret_cast<const Stored*>(wanted.data), operand.strides[0] / sizeof(Stored),
                operand.strides[1] / sizeof(Stored), tile.columns, tile.rows);
    });
  }

  void store(int slot, const Tile& tile) {
    const Operand& operand = sweep_.operands[slot];
    with_types(operand.dtype, [&]<class Stored, class Lane>(Stored, Lane) {
      copy_tile(reinterpret_cast<Stored*>(tiling_.address(operand, tile)),
                operand.strides[0] / sizeof(Stored), operand.strides[1] / sizeof(Stored),
                static_cast<const Lane*>(arrays_[slot]), 1, tile.columns, tile.columns, tile.rows);
    });
  }

  // A tile of several rows is never short of columns, so its elements line up with the sums.
  void accumulate(int slot, const Tile& tile, double* sums) {
    const auto add = [sums, count = tile.count()](const auto* values) {
      vectorised([=] {
        OP_SIMD
        for (Index i = 0; i < count; ++i) sums[i] += values[i];
      });
    };
    const bool wide = sweep_.operands[slot].dtype == DType::float64;
    wide ? add(static_cast<double*>(arrays_[slot])) : add(static_cast<float*>(arrays_[slot]));
  }

  const Sweep& sweep_;
  const Tiling& tiling_;
  std::unique_ptr<TileMemory[]> memory_;
  std::vector<void*> arrays_;
  std::vector<Staged> staged_;
};

// Folds each tile of sums along its reduced dimensions, and writes it to its gradient.
void write_sums(const Sweep& sweep, const Tiling& tiling, Index kept_index, TileMemory* sums) {
  const Tile tile = tiling.tile(kept_index, 0);
  const Index rows = sweep.is_reduced(1) ? 1 : tile.rows;
  const Index columns = sweep.is_reduced(0) ? 1 : tile.columns;
  for (const Operand& operand : sweep.operands) {
    if (!operand.summed) continue;
    double* values = (sums++)->values;
    if (sweep.is_reduced(1)) fold(values, tile.rows, tile.columns);
    with_types(operand.dtype, [&]<class Stored, class Lane>(Stored, Lane) {
      for (Index row = 0; row < rows; ++row) {
        double* line = values + row * tile.columns;
        if (sweep.is_reduced(0)) fold(line, tile.columns, 1);
        char* target = tiling.address(operand, tile) + row * operand.strides[1];
        for (Index i = 0; i < columns; ++i) {
          *reinterpret_cast<Stored*>(target + i * operand.strides[0]) = static_cast<Lane>(line[i]);
        }
      }
    });
  }
}

}  // namespace

void run_tiles(const Sweep& sweep, TileLoop loop, const void* params) {
  const Tiling tiling(sweep);
  const Index summed = std::count_if(sweep.operands.begin(), sweep.operands.end(),
                                     [](const Operand& operand) { return operand.summed; });
  // With few kept tiles to share among threads, each one's sum is split too.
  const Index share = std::max(kTilesPerTask, cdiv(tiling.reduced, cdiv(kMaxSplits, tiling.kept)));
  const Index splits = cdiv(tiling.reduced, share);
  const Index tasks = tiling.kept * splits;
  std::vector<TileMemory> split_sums(splits > 1 ? tasks * summed : 0);

  parallel_ranges(tasks, cdiv(2 * kTilesPerTask, std::min(share, tiling.reduced)),
                  [&](Index begin, Index end) {
                    Worker worker(sweep, tiling);
                    std::vector<TileMemory> own_sums(splits > 1 ? 0 : summed);
                    for (Index task = begin; task < end; ++task) {
                      TileMemory* sums = splits > 1 ? &split_sums[task * summed] : own_sums.data();
                      const Index kept = task / splits;
                      const Index first = task % splits * share;
                      for (Index i = first; i < std::min(first + share, tiling.reduced); ++i) {
                        worker.run(tiling.tile(kept, i), loop, params, sums);
                      }
                      if (summed == 0 || splits > 1) continue;
                      write_sums(sweep, tiling, kept, sums);
                      std::fill_n(sums, summed, TileMemory{});
                    }
                  });

  for (Index kept = 0; splits > 1 && kept < tiling.kept; ++kept) {
    TileMemory* sums = &split_sums[kept * splits * summed];
    fold(reinterpret_cast<double*>(sums), splits, summed * kTile);
    write_sums(sweep, tiling, kept, sums);
  }
}

}  // namespace opsmith::detail::pointwise
