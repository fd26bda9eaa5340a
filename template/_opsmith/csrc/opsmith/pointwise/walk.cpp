#include "opsmith/pointwise/walk.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "opsmith/host/layout.h"

namespace opsmith::detail::pointwise {
namespace {

constexpr Index kMaxSteps = 4;
constexpr Index kMaxSummingSteps = 16;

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
  bool adjacent;  // otherwise neighbouring threads take neighbouring elements
  // Neighbouring threads along `dim`, so that a warp reads whole sectors of a transposed operand.
  Index lanes = 1;
  bool across = false;  // packs run across the results' order
};

Packing choose_packing(const Sweep& sweep, int pack_size) {
  const Index total = numel(sweep.sizes);
  // An operand in another memory order is read along its own innermost dimension, unless a warp
  // would then write less than a sector at a time.
  Index inner = sweep.sizes[0];
  for (int dim = 1; dim < sweep.rank; inner *= sweep.sizes[dim++]) {
    for (const Operand& operand : sweep.operands) {
      if (operand.numel == total && operand.strides[dim] == size_of(operand.dtype) &&
          sweep.sizes[dim] >= pack_size && (inner >= 8 || pack_size < 8)) {
        const bool pairs = inner > kBlockThreads && sweep.sizes[dim] % (2 * pack_size) == 0;
        return {dim, true, pairs ? 2 : 1, true};
      }
    }
  }
  const auto suits_vectors = [&](const Operand& operand) {
    return operand.numel < total || has_vectors(sweep, operand, 0, pack_size);
  };
  if ((sweep.rank == 1 || sweep.sizes[0] % pack_size == 0) &&
      std::all_of(sweep.operands.begin(), sweep.operands.end(), suits_vectors)) {
    return {0, true};
  }
  // Scalars, along a dimension that wastes little on packs that overlap.
  for (int dim = sweep.rank - 1; dim >= 0; --dim) {
    if (sweep.sizes[dim] % pack_size == 0) return {dim, false};
  }
  const Index* longest = std::max_element(sweep.sizes, sweep.sizes + sweep.rank);
  return {static_cast<int>(longest - sweep.sizes), *longest < pack_size};
}

// Packs that are not adjacent overlap rather than run past the end, so they need no masks.
Index count_packs(Index size, Packing packing, int pack_size) {
  return packing.adjacent ? cdiv(size, pack_size * packing.lanes)
                          : size / pack_size + size % pack_size;
}

// Threads along a dimension, and the elements from one to the next.
struct Axis {
  int dim;
  Index threads;
  Index spacing;
  bool walked = false;
};

// The outermost axis with room for the steps, or else the longest.
Axis& choose_walked(const Sweep& sweep, std::span<Axis> axes, Index steps) {
  Axis* best = nullptr;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (sweep.reduced != 0 && !sweep.is_reduced(axis->dim)) continue;
    if (!best || std::min(axis->threads, steps) > std::min(best->threads, steps)) best = &*axis;
  }
  return *best;
}

// Shapes the blocks, and returns how many of them share each sum.
template <class I>
Index shape_blocks(Grid<I>& grid) {
  const Index kept = grid.kept_threads;
  const Index reduced = grid.reduced_threads;
  // A warp runs along memory. An inner size that is not a whole number of warps is shared evenly.
  const Index inner_lanes =
      kept < kBlockThreads ? cdiv(kept, std::max<Index>(kept / kWarp, 1)) : kWarp;
  const Index reduced_lanes =
      grid.reduced_is_inner ? std::min<Index>(std::bit_ceil<std::uint64_t>(reduced), kBlockThreads)
                            : std::min(reduced, kBlockThreads / inner_lanes);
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
  if (!packing.adjacent) return Access::strided;
  if (has_vectors(sweep, operand, packing.dim, pack_size)) return Access::vector;
  const bool run_of_halves =
      pack_size == 8 && size_of(operand.dtype) == 2 && operand.strides[packing.dim] == 2;
  return run_of_halves && sweep.has_tail ? Access::unaligned : Access::strided;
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
  const Index size = sweep.sizes[packing.dim];
  const bool whole = packing.adjacent ? size % (pack_size * packing.lanes) == 0 : size >= pack_size;
  return whole && numel(sweep.sizes) / size * count_packs(size, packing, pack_size) < limit &&
         std::all_of(sweep.operands.begin(), sweep.operands.end(), in_reach);
}

std::optional<Sweep> cut_tail(Sweep& sweep, int pack_size, bool reads_unaligned) {
  const Packing packing = choose_packing(sweep, pack_size);
  const int dim = packing.dim;
  if (!packing.adjacent || (packing.across && !reads_unaligned) || sweep.reduced ||
      sweep.sizes[dim] % pack_size == 0 || sweep.sizes[dim] < 64 * pack_size ||
      numel(sweep.sizes) < 16 * kThreadsToFill) {
    return {};
  }
  const Index kept = (sweep.sizes[dim] - pack_size) / (2 * pack_size) * (2 * pack_size);
  const auto resize = [dim](Sweep& part, Index size) {
    for (Operand& operand : part.operands) {
      if (operand.strides[dim] != 0) operand.numel = operand.numel / part.sizes[dim] * size;
    }
    part.sizes[dim] = size;
  };
  Sweep tail = sweep;
  for (Operand& operand : tail.operands) operand.data += kept * operand.strides[dim];
  resize(tail, sweep.sizes[dim] - kept);
  resize(sweep, kept);
  sweep.has_tail = reads_unaligned;
  return tail;
}

template <class I>
Walk<I> plan_walk(const Sweep& sweep, int pack_size, Host& host, std::vector<PartialSums>& sums) {
  const Packing packing = choose_packing(sweep, pack_size);
  const Index packed = sweep.sizes[packing.dim];
  const Index packs = count_packs(packed, packing, pack_size);
  std::vector<Axis> axes;
  axes.reserve(kMaxAxes);
  const Index pack_spacing = packing.adjacent ? 1 : packed / pack_size;
  const Index spacing = packing.adjacent ? pack_size * packing.lanes : 1;
  if (packing.lanes > 1) axes.push_back({packing.dim, packing.lanes, pack_size});
  Index threads = packing.lanes;
  for (int dim = 0; dim < sweep.rank; ++dim) {
    axes.push_back(dim == packing.dim ? Axis{dim, packs, spacing} : Axis{dim, sweep.sizes[dim], 1});
    threads *= axes.back().threads;
  }

  const bool flat = sweep.rank == 1 && packing.adjacent;  // a thread finds its place at no cost
  const bool vectors_across = packing.across && !sweep.has_tail && packed % pack_size == 0;
  // Far steps would leave a transposed operand's cache lines half used.
  const Index most = sweep.reduced    ? kMaxSummingSteps
                     : flat           ? 1
                     : vectors_across ? cdiv(pack_size, 4)
                                      : kMaxSteps;
  const Index steps = std::clamp<Index>(threads / kThreadsToFill, 1, most);
  Axis& walked_axis = choose_walked(sweep, std::span(axes).last(sweep.rank), steps);

  Grid<I> grid{.rank = static_cast<int>(axes.size()), .kept_threads = 1, .reduced_threads = 1};
  grid.pack_end = static_cast<I>(packed);
  grid.step_end = static_cast<I>(walked_axis.threads);
  walked_axis.threads = cdiv(walked_axis.threads, steps);
  walked_axis.walked = true;
  const Axis walked = walked_axis;
  grid.reduced_is_inner = sweep.is_reduced(0);
  grid.pack_is_reduced = sweep.is_reduced(packing.dim);
  grid.repeats_from =
      static_cast<I>(grid.pack_is_reduced && !packing.adjacent ? pack_spacing : packed);
  grid.present = sweep.present();
  const auto is_kept = [&](const Axis& axis) { return !sweep.is_reduced(axis.dim); };
  grid.kept_rank = std::stable_partition(axes.begin(), axes.end(), is_kept) - axes.begin();
  for (int i = 0; i < grid.rank; ++i) {
    (is_kept(axes[i]) ? grid.kept_threads : grid.reduced_threads) *=
        static_cast<I>(axes[i].threads);
    grid.sizes[i] = make_divider<I>(axes[i].threads);
    grid.step.strides[i] = axes[i].walked;
  }
  grid.step.step_stride = static_cast<I>(walked.threads);
  const Index splits = shape_blocks(grid);

  const auto track_of = [&](const Operand& operand, Index unit) {
    const auto in_units = [unit](Index bytes) { return static_cast<I>(bytes / unit); };
    Track<I> track{.origin = operand.data, .unit = static_cast<I>(unit), .dtype = operand.dtype};
    track.pack_stride = in_units(operand.strides[packing.dim] * pack_spacing);
    track.step_stride = in_units(operand.strides[walked.dim] * walked.spacing * walked.threads);
    track.numel = static_cast<I>(operand.numel);
    for (int i = 0; i < grid.rank; ++i)
      track.strides[i] = in_units(operand.strides[axes[i].dim] * axes[i].spacing);
    return track;
  };
  Operand position;
  position.strides[packing.dim] = 1;
  grid.pack = track_of(position, 1);

  Walk<I> walk{grid};
  walk.tracks.reserve(sweep.operands.size());
  for (Operand operand : sweep.operands) {
    if (operand.summed && splits > 1) {
      const Operand gradient = std::exchange(operand, partial_sums(operand, splits, host));
      sums.push_back({operand.data, operand.dtype == DType::float64, splits, gradient.numel,
                      gradient.data, gradient.dtype});
    }
    const Access access = choose_access(sweep, operand, packing, pack_size);
    const Index unit = sizeof(I) == 4 ? offset_unit(operand, access, pack_size) : 1;
    walk.tracks.emplace_back(track_of(operand, unit)).access = access;
  }
  return walk;
}

template Walk<std::uint32_t> plan_walk(const Sweep&, int, Host&, std::vector<PartialSums>&);
template Walk<std::uint64_t> plan_walk(const Sweep&, int, Host&, std::vector<PartialSums>&);

}  // namespace opsmith::detail::pointwise
