#include "opsmith/pointwise/walk.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "opsmith/host/layout.h"

namespace opsmith::detail::pointwise {
namespace {

constexpr Index kThreadsToFill = 1 << 18;  // about what a large GPU holds at once
constexpr Index kMaxSteps = 4;
constexpr Index kMaxSummingSteps = 16;
constexpr Index kWarp = 32;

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
  const Index total = numel(sweep.sizes);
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
  for (int dim = sweep.rank - 1; dim >= 0; --dim) {
    if (sweep.sizes[dim] % pack_size == 0) return {dim, false};
  }
  return {static_cast<int>(std::max_element(sweep.sizes, sweep.sizes + sweep.rank) - sweep.sizes),
          false};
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
template <class I>
Index shape_blocks(Grid<I>& grid) {
  const Index kept = grid.kept_threads;
  const Index reduced = grid.reduced_threads;
  const Index room = grid.reduced_is_inner ? kBlockThreads : kBlockThreads / std::min(kept, kWarp);
  const auto reduced_lanes =
      static_cast<Index>(std::min(std::bit_ceil(static_cast<std::uint64_t>(reduced)),
                                  std::bit_floor(static_cast<std::uint64_t>(room))));
  const Index kept_lanes = std::min(kept, kBlockThreads / reduced_lanes);
  const Index kept_blocks = cdiv(kept, kept_lanes);
  const Index splits = cdiv(reduced, reduced_lanes);
  grid.threads_x = static_cast<unsigned>(grid.reduced_is_inner ? reduced_lanes : kept_lanes);
  grid.threads_y = static_cast<unsigned>(grid.reduced_is_inner ? kept_lanes : reduced_lanes);
  grid.inner_blocks = make_divider<std::uint32_t>(grid.reduced_is_inner ? splits : kept_blocks);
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

// Vectors are counted whole, so that 32-bit offsets reach through 64 GiB.
Index offset_unit(const Operand& operand, Access access, int pack_size) {
  const Index size = size_of(operand.dtype);
  return access == Access::vector ? std::min<Index>(16, size * pack_size) : size;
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

bool is_regular(const Sweep& sweep, int pack_size) {
  constexpr Index limit = Index{1} << 30;  // leaves room for a last step, and for idle threads
  const Packing packing = choose_packing(sweep, pack_size);
  const auto in_reach = [&](const Operand& operand) {
    Index last = 0;
    for (int dim = 0; dim < sweep.rank; ++dim)
      last += (sweep.sizes[dim] - 1) * operand.strides[dim];
    const Access access = choose_access(sweep, operand, packing, pack_size);
    return last / offset_unit(operand, access, pack_size) < 2 * limit;
  };
  return sweep.sizes[packing.dim] % pack_size == 0 && numel(sweep.sizes) / pack_size < limit &&
         std::all_of(sweep.operands.begin(), sweep.operands.end(), in_reach);
}

std::optional<Sweep> cut_tail(Sweep& sweep, int pack_size) {
  const Index rest = sweep.sizes[0] % pack_size;
  if (sweep.rank > 1 || sweep.reduced || rest == 0 || sweep.sizes[0] < 16 * kThreadsToFill)
    return {};
  Sweep tail = sweep;
  tail.sizes[0] = rest;
  sweep.sizes[0] -= rest;
  for (Operand& operand : tail.operands) {
    operand.data += sweep.sizes[0] * operand.strides[0];
    operand.numel = std::min(operand.numel, rest);
  }
  for (Operand& operand : sweep.operands) operand.numel = std::min(operand.numel, sweep.sizes[0]);
  return tail;
}

template <class I>
Walk<I> plan_walk(const Sweep& sweep, int pack_size, Host& host, std::vector<PartialSum>& sums) {
  // Threads along each dimension, and the elements from one thread to the next.
  Index threads[kMaxRank];
  Index spacing[kMaxRank];
  std::copy_n(sweep.sizes, kMaxRank, threads);
  std::fill_n(spacing, kMaxRank, 1);

  const Packing packing = choose_packing(sweep, pack_size);
  threads[packing.dim] = cdiv(threads[packing.dim], pack_size);
  const Index pack_spacing = packing.adjacent ? 1 : threads[packing.dim];
  if (packing.adjacent) spacing[packing.dim] = pack_size;

  const bool flat = sweep.rank == 1 && packing.adjacent;  // a thread finds its place at no cost
  const Index most = sweep.reduced ? kMaxSummingSteps : flat ? 1 : kMaxSteps;
  const Index steps = std::clamp<Index>(numel(threads) / kThreadsToFill, 1, most);
  const int walked = choose_walked_dim(sweep, threads, steps);

  Grid<I> grid{.rank = sweep.rank, .kept_threads = 1, .reduced_threads = 1};
  grid.pack_end = static_cast<I>(sweep.sizes[packing.dim]);
  grid.step_end = static_cast<I>(threads[walked]);
  threads[walked] = cdiv(threads[walked], steps);
  grid.reduced_is_inner = sweep.is_reduced(0);
  grid.pack_is_reduced = sweep.is_reduced(packing.dim);
  grid.present = sweep.present();
  int dims[kMaxRank];  // the kept ones, then the reduced ones
  int placed = 0;
  for (bool reduced : {false, true}) {
    grid.kept_rank = placed;
    for (int dim = 0; dim < sweep.rank; ++dim) {
      if (sweep.is_reduced(dim) != reduced) continue;
      (reduced ? grid.reduced_threads : grid.kept_threads) *= static_cast<I>(threads[dim]);
      grid.sizes[placed] = make_divider<I>(threads[dim]);
      dims[placed++] = dim;
    }
  }
  const Index splits = shape_blocks(grid);

  const auto track_of = [&](const Operand& operand, Index unit) {
    const auto in_units = [unit](Index bytes) { return static_cast<I>(bytes / unit); };
    Track<I> track{.origin = operand.data, .unit = static_cast<I>(unit), .dtype = operand.dtype};
    track.pack_stride = in_units(operand.strides[packing.dim] * pack_spacing);
    track.step_stride = in_units(operand.strides[walked] * spacing[walked] * threads[walked]);
    track.numel = static_cast<I>(operand.numel);
    for (int i = 0; i < sweep.rank; ++i)
      track.strides[i] = in_units(operand.strides[dims[i]] * spacing[dims[i]]);
    return track;
  };
  const auto position_along = [&](int dim, Index unit) {
    Operand position;
    position.strides[dim] = 1;
    return track_of(position, unit);
  };
  grid.pack = position_along(packing.dim, 1);
  grid.step = position_along(walked, spacing[walked]);

  Walk<I> walk{grid};
  walk.tracks.reserve(sweep.operands.size());
  for (Operand operand : sweep.operands) {
    if (operand.summed && splits > 1) {
      const Operand gradient = std::exchange(operand, partial_sums(operand, splits, host));
      sums.push_back({operand.data, splits, gradient});
    }
    const Access access = choose_access(sweep, operand, packing, pack_size);
    const Index unit = sizeof(I) == 4 ? offset_unit(operand, access, pack_size) : 1;
    walk.tracks.emplace_back(track_of(operand, unit)).access = access;
  }
  return walk;
}

template Walk<std::uint32_t> plan_walk(const Sweep&, int, Host&, std::vector<PartialSum>&);
template Walk<std::uint64_t> plan_walk(const Sweep&, int, Host&, std::vector<PartialSum>&);

}  // namespace opsmith::detail::pointwise
