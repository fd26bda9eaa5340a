#include "opsmith/rowwise/grid.h"

#include <algorithm>
#include <bit>

#include "opsmith/core/occupancy.h"

namespace opsmith::detail::rowwise {
namespace {

Index power_above(Index n) { return std::bit_ceil(static_cast<std::uint64_t>(n)); }

bool takes_vectors(const Operand& operand, int pack) {
  const Index size = size_of(operand.dtype), bytes = std::min<Index>(size * pack, 16);
  const auto is_aligned = [&](Index n) { return n % bytes == 0; };
  return operand.stride == size && is_aligned(reinterpret_cast<std::intptr_t>(operand.data)) &&
         std::all_of(operand.row_strides, operand.row_strides + 3, is_aligned);
}

// Packs pay if most of the large tensors take them.
bool should_pack(const Problem& problem, int pack) {
  int votes = 0;
  for (const Operand& operand : problem.operands) {
    const bool is_large = operand.row_strides[0] != 0 || problem.counts[0] == 1;
    if (operand.data && !operand.is_per_row && operand.stride != 0 && is_large)
      votes += takes_vectors(operand, pack) ? 1 : -1;
  }
  return pack > 1 && problem.length % pack == 0 && !problem.is_across && votes >= 0;
}

// A block: `rows` rows, of which `across` lie side by side, with `lanes` threads for each.
struct Block {
  Index across, lanes, rows, parts;
};

// For a row that needs so many threads.
Block shape_block(const Problem& problem, Index needed, Index most_threads, Index most_across) {
  const Index group = power_above(problem.group_rows);
  Index across = problem.is_across ? std::min(most_across, group) : 1;
  // 16 elements of 2 bytes fill a sector. Past that, a row is better shared between blocks.
  if (across > 16 && across * needed > most_threads) across = 16;
  const Index per_warp = kWarp / across;
  const Index parts =
      needed * across <= most_threads
          ? 1
          : cdiv(needed, std::max(most_threads / (across > 1 ? 1 : 2), kWarp) / across);
  Index lanes = cdiv(needed, parts);
  lanes = lanes < per_warp && parts == 1 ? power_above(lanes) : cdiv(lanes, per_warp) * per_warp;
  const Index team = lanes * across, usual = std::min(kBlockThreads, most_threads);
  const Index teams = parts > 1 ? 1 : std::min(usual / team, group / across);
  return {across, lanes, across * std::max(teams, cdiv(kWarp, team)), parts};
}

}  // namespace

Grid plan_grid(const Problem& problem, const Demand& demand, const Gpu& gpu) {
  const Index length = std::max<Index>(problem.length, 1),
              rows = problem.group_rows * problem.groups;
  // A small problem is spread over more threads, and a short row over two, to fill a sector.
  Index packs = demand.most_packs;
  while (packs > 1 && (rows * length < gpu.processors * kBlockThreads * packs * demand.pack ||
                       (!problem.is_across && length < 2 * packs * demand.pack)))
    packs /= 2;
  const Index needed = cdiv(length, packs * demand.pack * demand.chunks);

  // Each warp leaves its sums in shared memory, in one of two buffers.
  Index most_threads = kMostThreads, most_across = kWarp;
  while (2 * most_threads / kWarp * most_across * demand.sums_bytes > 32 * 1024 &&
         most_threads > kWarp)
    (most_across > 4 ? most_across : most_threads) /= 2;
  const Block block = shape_block(problem, needed, most_threads, most_across);
  const Index threads = block.lanes * block.rows,
              team_warps = cdiv(block.lanes * block.across, kWarp);
  const Index exchange_bytes =
      team_warps > 1 ? cdiv(2 * threads / kWarp * block.across * demand.sums_bytes, 32) * 32 : 0;
  packs = std::min(packs, cdiv(length, block.parts * block.lanes * demand.pack));
  const Index piece = block.lanes * packs * demand.pack;
  const Index sums_bytes = problem.summed * threads * packs * demand.pack * demand.real_bytes;
  Index shared_bytes = exchange_bytes + sums_bytes;
  if (shared_bytes > gpu.most_shared_bytes) shared_bytes = exchange_bytes;

  // A row's blocks wait for each other, so they must all be running.
  const Index resident =
      gpu.processors * std::max<Index>(gpu.blocks_per_processor(threads, shared_bytes), 1);
  const Index row_blocks = cdiv(problem.group_rows, block.rows);
  Index parts = std::min(block.parts, resident);
  if (demand.chunks > 1 || (demand.sweeps == 1 && problem.summed == 0))
    parts = std::min(parts, cdiv(2 * resident, row_blocks * problem.groups));
  const Index chunks = cdiv(length, parts * piece);
  if (chunks > 1) shared_bytes = exchange_bytes;

  // Every split gets the same number of rows, or nearly.
  const Index crews = resident / parts;
  const Index most_splits = std::clamp<Index>(crews / problem.groups, 1, row_blocks);
  const Index splits = cdiv(row_blocks, cdiv(row_blocks, most_splits));
  const Index tasks = splits * problem.groups;

  const bool is_packed = should_pack(problem, demand.pack);
  const auto divider = make_divider<unsigned>;
  return {
      .length = problem.length,
      .chunks = chunks,
      .piece = piece,
      .packs = unsigned(packs),
      .is_packed = is_packed,
      .across_bits = std::countr_zero(unsigned(block.across)),
      .team_bits = unsigned(std::min(block.lanes * block.across, kWarp) - block.across),
      .team_warps = unsigned(team_warps),
      .threads = unsigned(threads),
      .rows_per_block = unsigned(block.rows),
      .lanes = divider(block.lanes),
      .spacing = divider(block.lanes * (is_packed ? demand.pack : 1)),
      .parts = divider(parts),
      .splits = divider(splits),
      .counts = {divider(problem.counts[0]), divider(problem.counts[1])},
      .is_flat = problem.counts[1] == 1,
      .group_rows = unsigned(problem.group_rows),
      .tasks = unsigned(tasks),
      .crews = unsigned(std::min(crews, tasks)),
      .exchange_bytes = unsigned(exchange_bytes),
      .shared_bytes = unsigned(shared_bytes),
      .present = problem.present,
      .mailbox = nullptr,
      .gradient_sums = nullptr,
  };
}

Track track_of(const Operand& operand, const Problem& problem, const Grid& grid, int pack) {
  const Index lanes = grid.lanes.divisor, *rows = operand.row_strides;
  // A group's rows differ in their first coordinates.
  bool is_steady = grid.chunks == 1;
  for (Index dim = 0, inner = 1; inner < problem.group_rows; inner *= problem.counts[dim++])
    is_steady &= rows[dim] == 0;
  return {
      .data = operand.data,
      .stride = operand.stride,
      .row_strides = {rows[0], rows[1], rows[2]},
      .pack_stride = operand.stride * lanes * pack,
      .element_stride = operand.stride * (grid.is_packed ? 1 : lanes),
      .pack_gap = operand.stride * (lanes * pack - (pack - 1) * (grid.is_packed ? 1 : lanes)),
      .dtype = operand.dtype,
      .size = std::uint8_t(size_of(operand.dtype)),
      .is_vector = grid.is_packed && takes_vectors(operand, pack),
      .is_steady = is_steady,
      .sum = -1,
  };
}

}  // namespace opsmith::detail::rowwise
