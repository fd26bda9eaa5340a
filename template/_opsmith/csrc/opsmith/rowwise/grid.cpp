#include "opsmith/rowwise/grid.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "opsmith/core/occupancy.h"

namespace opsmith::detail::rowwise {
namespace {

constexpr Index kUsualThreads = 128, kMostInCluster = 8, kMostWaves = 32;
// Loads of so many bytes on each processor keep memory busy. A prefetch beside them slows it.
constexpr Index kEnoughInFlight = 48 * 1024;

Index power_above(Index n) { return std::bit_ceil(static_cast<std::uint64_t>(n)); }

// The bytes that an operand's strides are counted in.
Index unit_of(const Operand& operand, Access access) {
  return size_of(operand.dtype) * (operand.is_per_row || operand.is_summed ? 1 : width_of(access));
}

// Whether a thread's elements of an operand are the same in all rows of a group.
bool is_steady(const Operand& operand, const Problem& problem) {
  bool found = true;
  for (Index dim = 0, inner = 1; inner < problem.group_rows; inner *= problem.counts[dim++])
    found &= operand.row_strides[dim] == 0;
  return found;
}

// How many elements a thread should hold. A small problem is spread over more threads, so long as
// a row stays in one block. A short row is spread over two, to fill a sector.
Index elements_for(const Problem& problem, const Demand& demand, const Gpu& gpu) {
  const Index most = demand.most_elements,
              total = problem.group_rows * problem.groups * problem.length;
  const bool is_small =
      total < gpu.processors * kBlockThreads * most && 2 * problem.length <= kBlockThreads * most;
  const bool is_short = problem.length < 2 * most;
  return most > kPack && !problem.is_across && (is_small || is_short) ? most / 2 : most;
}

Index round_up(Index n, Index step) { return cdiv(n, step) * step; }

// The blocks of a cluster for a row that needs so many threads. Small blocks share a processor, and
// one works while another waits for its sums. But they should leave few lanes idle.
Index cluster_for(Index needed) {
  const auto threads = [&](Index parts) { return round_up(needed, parts * kWarp); };
  Index best = std::min(cdiv(needed, kUsualThreads), kMostInCluster);
  for (Index parts = best - 1; parts > 1 && needed <= parts * kBlockThreads; --parts)
    best = threads(parts) < threads(best) ? parts : best;
  return best;
}

// A block: `rows` rows, of which `across` lie side by side. Each has `lanes` threads, in squads.
struct Block {
  Index across, squad, lanes, rows, parts;
};

// For a row that needs so many threads.
Block shape_block(const Problem& problem, Index needed, const Demand& demand, bool has_clusters) {
  // Each squad leaves its sums in shared memory, in one of two buffers.
  Index most_threads = kMostThreads, most_across = kWarp;
  while (2 * most_threads / kWarp * most_across * demand.sums_bytes > 32 * 1024 &&
         most_threads > kWarp)
    (most_across > 4 ? most_across : most_threads) /= 2;

  const Index group = power_above(problem.group_rows);
  Index across = problem.is_across ? std::min(most_across, group) : 1;
  // 8 elements of 4 bytes fill a sector. Past that, a row is better shared between blocks.
  while (across > 8 && across * needed > most_threads) across /= 2;
  const Index threads = needed * across;
  Index parts = threads <= most_threads ? 1 : cdiv(threads, most_threads / (across > 1 ? 1 : 2));
  if (has_clusters && threads > kBlockThreads && threads <= kMostInCluster * most_threads)
    parts = cluster_for(threads);

  Index lanes = cdiv(needed, parts), squad = kWarp / across;
  if (parts == 1 && lanes <= squad) {
    squad = power_above(lanes);
  } else if (parts == 1 && across == 1 && lanes <= kUsualThreads) {
    // Half warps, where whole ones would leave half a warp idle.
    squad /= round_up(lanes, squad) - lanes >= squad / 2 ? 2 : 1;
  }
  lanes = round_up(lanes, squad);
  // A block has whole warps.
  const Index team = lanes * across, least = kWarp / std::gcd(team, kWarp);
  const Index usual = std::min({kUsualThreads, most_threads, team * (group / across)});
  const Index teams = parts > 1 ? 1 : std::max(usual / team / least, Index{1}) * least;
  return {across, squad, lanes, across * teams, parts};
}

// What a thread loads of each row, for one of its elements.
Index streamed_bytes(const Problem& problem, bool is_chunked) {
  Index bytes = 0;
  for (const Operand& operand : std::span(problem.operands).first(problem.reads)) {
    if (operand.data && !operand.is_per_row && (is_chunked || !is_steady(operand, problem)))
      bytes += size_of(operand.dtype);
  }
  return bytes;
}

}  // namespace

bool suits(const Problem& problem, Access access) {
  const auto is_reached = [&](const Operand& operand) {
    if (!operand.data) return true;
    const Index unit = unit_of(operand, access), size = size_of(operand.dtype);
    bool is_aligned = reinterpret_cast<std::intptr_t>(operand.data) % unit == 0;
    Index extent = operand.stride * (operand.is_per_row ? kWarp : problem.length);
    for (int dim = 0; dim < 3; ++dim) {
      is_aligned &= operand.row_strides[dim] % unit == 0;
      extent += operand.row_strides[dim] * (problem.counts[dim] - 1);
    }
    return (unit == size || operand.stride == size) && is_aligned && extent / unit <= INT32_MAX;
  };
  const bool has_whole_packs = problem.length % kPack == 0 && !problem.is_across;
  return (access != Access::packs || has_whole_packs) && problem.length <= INT32_MAX &&
         std::ranges::all_of(problem.operands, is_reached);
}

std::optional<Grid> plan_grid(const Problem& problem, const Demand& demand, const Gpu& gpu) {
  const Index length = std::max<Index>(problem.length, 1), width = width_of(demand.access);
  const bool has_clusters =
      gpu.has_clusters && demand.access != Access::any && demand.reduces && !problem.is_across;
  Index elements = elements_for(problem, demand, gpu);
  const Block block =
      shape_block(problem, cdiv(length, elements * demand.chunks), demand, has_clusters);
  elements = std::min(elements, cdiv(length, block.parts * block.lanes * width) * width);
  const Index piece = block.lanes * elements, threads = block.lanes * block.rows;

  const Index squads = block.lanes / block.squad;
  const Index senders = squads * (has_clusters ? std::min(block.parts, kMostInCluster) : 1);
  const Index exchange_bytes =
      2 * (kInboxBytes + round_up(senders * block.rows * demand.sums_bytes, 16));
  Index shared_bytes = exchange_bytes + problem.summed * threads * demand.gradient_bytes;
  const bool sums_fit = shared_bytes <= gpu.most_shared_bytes;
  if (!sums_fit) shared_bytes = exchange_bytes;

  // A row's blocks wait for each other, so they must all be running.
  Index resident = std::max<Index>(gpu.resident_blocks(threads, shared_bytes, 1), 1);
  const Index row_blocks = cdiv(problem.group_rows, block.rows);
  Index parts = std::min(block.parts, resident);
  if (demand.chunks > 1 || (demand.sweeps == 1 && problem.summed == 0))
    parts = std::min(parts, cdiv(2 * resident, row_blocks * problem.groups));
  const Index chunks = cdiv(length, parts * piece);
  if (!demand.may_chunk && (chunks > 1 || !sums_fit)) return std::nullopt;
  if (chunks > 1) shared_bytes = exchange_bytes;
  const bool is_cluster = has_clusters && parts > 1 && parts <= kMostInCluster;
  if (is_cluster) resident = std::max(gpu.resident_blocks(threads, shared_bytes, parts), parts);

  const Index in_flight = resident * threads * elements * streamed_bytes(problem, chunks > 1);
  const bool prefetches = demand.reduces && in_flight < gpu.processors * kEnoughInFlight;
  // Blocks that start as others end share the work more evenly. But a new block has nothing
  // prefetched, and sums of its own to leave.
  const bool must_stay =
      prefetches || problem.summed > 0 || (demand.reduces && parts > 1 && !is_cluster);
  const Index crews = resident / parts * (must_stay ? 1 : kMostWaves);

  // Every split gets the same number of rows, or nearly.
  const Index most_splits = std::clamp<Index>(crews / problem.groups, 1, row_blocks);
  const Index splits = cdiv(row_blocks, cdiv(row_blocks, most_splits));
  const Index tasks = splits * problem.groups;

  const auto divider = make_divider<unsigned>;
  const auto mask_of = [&](Index lanes) {
    return unsigned((std::min(power_above(lanes), block.squad) - 1) * block.across);
  };
  const Index exchanging = squads * (is_cluster ? parts : 1);
  return Grid{
      .length = problem.length,
      .chunk_length = parts * piece,
      .last_chunk = chunks - 1,
      .piece = unsigned(piece),
      .elements = unsigned(elements),
      .across_bits = std::countr_zero(unsigned(block.across)),
      .squad_bits = std::countr_zero(unsigned(block.squad * block.across)),
      .squad_mask = mask_of(block.lanes),
      .squads = unsigned(exchanging),
      .joining_mask = mask_of(exchanging),
      .is_cluster = is_cluster,
      .prefetches = prefetches,
      .threads = unsigned(threads),
      .rows_per_block = unsigned(block.rows),
      .lanes = divider(block.lanes),
      .spacing = divider(block.lanes * width),
      .parts = divider(parts),
      .splits = divider(splits),
      .counts = {divider(problem.counts[0]), divider(problem.counts[1])},
      .group_rows = unsigned(problem.group_rows),
      .tasks = unsigned(tasks),
      .crews = unsigned(std::min(crews, tasks)),
      .exchange_bytes = unsigned(exchange_bytes),
      .shared_bytes = unsigned(shared_bytes),
      .summed = problem.summed,
      .present = problem.present,
      .part_numel = problem.groups * problem.length,
  };
}

Track track_of(const Operand& operand, const Problem& problem, const Grid& grid, Access access) {
  const Index *rows = operand.row_strides, unit = unit_of(operand, access);
  const bool stays = grid.last_chunk == 0 && is_steady(operand, problem);
  return {
      .data = operand.data,
      .stride = operand.stride / unit,
      .row_strides = {rows[0] / unit, rows[1] / unit, rows[2] / unit},
      .size = unsigned(size_of(operand.dtype)),
      .dtype = int(operand.dtype),
      .loads = !operand.data ? kNever
               : stays       ? kOncePerTask
                             : kForEachRow,
      .sum = -1,
  };
}

}  // namespace opsmith::detail::rowwise
