#include "opsmith/pointwise/walk.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace opsmith::detail::pointwise {
int knob(const char* name, int fallback) { const char* v = std::getenv(name); return v ? std::atoi(v) : fallback; }
namespace {

constexpr Index kThreadsToFill = 1 << 18;  // about what a large GPU holds at once
#define kMaxSteps Index(knob("K_STEPS", 4))
#define kMaxSummingSteps Index(knob("K_SUMSTEPS", 16))
constexpr Index kWarp = 32;

Divider make_divider(std::uint64_t divisor) {
  const int shift = std::bit_width(divisor - 1);
  // 2^64 * (2^shift - divisor) / divisor + 1, by long division: MSVC has no 128-bit integer.
  std::uint64_t rest = (std::uint64_t{1} << shift) - divisor;
  std::uint64_t quotient = 0;
  for (int bit = 0; bit < 64; ++bit) {
    rest <<= 1;
    quotient = quotient << 1 | (rest >= divisor);
    if (rest >= divisor) rest -= divisor;
  }
  return {divisor, quotient + 1, shift};
}

// Whether each pack along `dim` is one aligned run.
bool has_vectors(const Sweep& sweep, const Operand& operand, int dim, int pack_size) {
  const Index size = size_of(operand.dtype);
  auto addresses = reinterpret_cast<std::uintptr_t>(operand.data);
  for (int other = 0; other < sweep.rank; ++other) {
    if (other != dim) addresses |= operand.strides[other];
  }
  return operand.data && operand.strides[dim] == size &&
         addresses % std::min<Index>(16, size * pack_size) == 0;
}

struct Packing {
  int dim;
  bool adjacent;  // otherwise a pack's elements lie far apart, and a warp's side by side
};

Packing choose_packing(const Sweep& sweep, int pack_size) {
  const Index total = [&] {
    Index count = 1;
    for (int dim = 0; dim < sweep.rank; ++dim) count *= sweep.sizes[dim];
    return count;
  }();
  // An operand in another memory order is read along its own innermost dimension.
  for (int dim = 1; dim < sweep.rank; ++dim) {
    for (const Operand& operand : sweep.operands) {
      if (operand.numel == total && operand.strides[dim] == size_of(operand.dtype) &&
          sweep.sizes[dim] >= pack_size) {
        return {dim, true};
      }
    }
  }
  const auto suits_vectors = [&](const Operand& operand) {
    return operand.numel < total || has_vectors(sweep, operand, 0, pack_size);
  };
  if (sweep.sizes[0] >= pack_size &&
      std::all_of(sweep.operands.begin(), sweep.operands.end(), suits_vectors)) {
    return {0, true};
  }
  return {static_cast<int>(std::max_element(sweep.sizes, sweep.sizes + sweep.rank) - sweep.sizes), false};
}

// The outermost dimension with room for the steps, or else the longest.
int choose_walked_dim(const Sweep& sweep, const Index* sizes, Index steps) {
  int best = -1;
  for (int dim = sweep.rank - 1; dim >= 0; --dim) {
    if (sweep.reduced != 0 && !sweep.is_reduced(dim)) continue;
    if (best < 0 || std::min(sizes[dim], steps) > std::min(sizes[best], steps)) best = dim;
  }
  return best;
}

// Shapes the blocks, and returns how many of them share each sum.
Index shape_blocks(Grid& grid) {
  const Index kept = grid.kept_threads;
  const Index reduced = grid.reduced_threads;
  const Index room = grid.reduced_is_inner ? kBlockThreads : kBlockThreads / std::min(kept, kWarp);
  const auto reduced_lanes = static_cast<Index>(std::min(
      std::bit_ceil(static_cast<std::uint64_t>(reduced)), std::bit_floor(static_cast<std::uint64_t>(room))));
  const Index kept_lanes = std::min(kept, kBlockThreads / reduced_lanes);
  const Index kept_blocks = cdiv(kept, kept_lanes);
  const Index splits = cdiv(reduced, reduced_lanes);
  grid.threads_x = static_cast<unsigned>(grid.reduced_is_inner ? reduced_lanes : kept_lanes);
  grid.threads_y = static_cast<unsigned>(grid.reduced_is_inner ? kept_lanes : reduced_lanes);
  grid.inner_blocks = static_cast<unsigned>(grid.reduced_is_inner ? splits : kept_blocks);
  // Past 2^31 blocks the launch fails with an error, rather than wrapping round.
  grid.blocks = static_cast<unsigned>(std::min<Index>(kept_blocks * splits, UINT32_MAX));
  return splits;
}

Access choose_access(const Sweep& sweep, const Operand& operand, Packing packing, int pack_size) {
  if (!operand.data) return Access::none;
  if (operand.summed) return Access::summed;
  if (operand.strides[packing.dim] == 0) return Access::repeated;
  const bool vectors = packing.adjacent && has_vectors(sweep, operand, packing.dim, pack_size);
  return vectors ? Access::vector : Access::strided;
}

// Where a block leaves its partial sums: one of `splits` gradients in the compute type.
Operand partial_sums(Operand gradient, Index splits, Host& host) {
  const DType dtype = compute_dtype(gradient.dtype);
  for (Index& stride : gradient.strides) stride *= size_of(dtype) / size_of(gradient.dtype);
  gradient.data = static_cast<char*>(host.scratch(splits * gradient.numel * size_of(dtype)));
  gradient.dtype = dtype;
  return gradient;
}

}  // namespace

bool is_flat(const Sweep& sweep, int pack_size) {
  const auto flat = [&](const Operand& operand) {
    return !operand.data || has_vectors(sweep, operand, 0, pack_size);
  };
  return sweep.rank == 1 && std::all_of(sweep.operands.begin(), sweep.operands.end(), flat) && knob("K_FLAT", 1);
}

Walk plan_walk(const Sweep& sweep, int pack_size, Host& host) {
  // Threads along each dimension, and the elements from one thread to the next.
  Index threads[kMaxRank];
  Index spacing[kMaxRank];
  std::copy_n(sweep.sizes, kMaxRank, threads);
  std::fill_n(spacing, kMaxRank, 1);

  const Packing packing = choose_packing(sweep, pack_size);
  threads[packing.dim] = cdiv(threads[packing.dim], pack_size);
  const Index pack_spacing = packing.adjacent ? 1 : threads[packing.dim];
  if (packing.adjacent) spacing[packing.dim] = pack_size;

  Index packs = 1;
  for (int dim = 0; dim < sweep.rank; ++dim) packs *= threads[dim];
  const Index steps =
      std::clamp<Index>(packs / kThreadsToFill, 1, sweep.reduced ? kMaxSummingSteps : kMaxSteps);
  const int walked = choose_walked_dim(sweep, threads, steps);
  const Index step_end = threads[walked] * spacing[walked];
  threads[walked] = cdiv(threads[walked], steps);

  Grid grid{.rank = sweep.rank, .kept_threads = 1, .reduced_threads = 1};
  grid.pack_end = sweep.sizes[packing.dim];
  grid.step_end = step_end;
  grid.reduced_is_inner = sweep.is_reduced(0);
  grid.pack_is_reduced = sweep.is_reduced(packing.dim);
  grid.present = sweep.present();
  grid.prefetch = knob("K_PREFETCH", 1);
  int dims[kMaxRank];  // the kept ones, then the reduced ones
  int placed = 0;
  for (bool reduced : {false, true}) {
    grid.kept_rank = placed;
    for (int dim = 0; dim < sweep.rank; ++dim) {
      if (sweep.is_reduced(dim) != reduced) continue;
      (reduced ? grid.reduced_threads : grid.kept_threads) *= threads[dim];
      grid.sizes[placed] = make_divider(threads[dim]);
      dims[placed++] = dim;
    }
  }
  const Index splits = shape_blocks(grid);

  const auto track_of = [&](const Operand& operand) {
    Track track{.origin = operand.data, .dtype = operand.dtype};
    track.pack_stride = operand.strides[packing.dim] * pack_spacing;
    track.step_stride = operand.strides[walked] * spacing[walked] * threads[walked];
    track.split_stride = operand.numel * size_of(operand.dtype);
    for (int i = 0; i < sweep.rank; ++i) track.strides[i] = operand.strides[dims[i]] * spacing[dims[i]];
    track.access = choose_access(sweep, operand, packing, pack_size);
    return track;
  };
  const auto position_along = [&](int dim) {
    Operand position;
    position.strides[dim] = 1;
    return track_of(position);
  };
  grid.pack = position_along(packing.dim);
  grid.step = position_along(walked);

  Walk walk{grid, {}, splits};
  for (const Operand& operand : sweep.operands) {
    const bool split = operand.summed && splits > 1;
    walk.tracks.push_back(track_of(split ? partial_sums(operand, splits, host) : operand));
  }
  return walk;
}

}  // namespace opsmith::detail::pointwise
