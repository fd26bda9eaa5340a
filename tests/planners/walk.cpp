// Takes every thread of a pointwise plan through the indexing of pointwise/cuda.cuh. Each element
// must be reached, at the right address in every operand, and must count exactly once in a sum.
#include "opsmith/pointwise/walk.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "check.h"
#include "opsmith/host/layout.h"

using namespace opsmith;
using namespace opsmith::detail;
using namespace opsmith::detail::pointwise;

std::map<std::string, int> seen{{"regular", 0}, {"general", 0}, {"long walks", 0}, {"tails", 0}, {"split sums", 0}, {"overlapping packs", 0}};

// The slots: an input, one that may be broadcast, and a dense result like each.
enum Slot { kInput,
            kBroadcast,
            kResult,
            kSum,
            kSlots };
constexpr int kMaxPack = 8;

// Addresses are only compared, so no tensor has memory.
struct Problem {
  Shape sizes[kSlots], strides[kSlots];
  std::vector<Buffer> buffers;
  Order order;  // of the results
  Index bytes;
  std::vector<unsigned char> visits;  // to each element of kResult
  std::vector<Index> sums;            // in kSum, of a different term for each element

  static Index term(Index element) { return element * element % 1000003 + 1; }

  Index offset_of(int slot, const char* address) const {
    return (address - static_cast<char*>(buffers[slot].data)) / bytes;
  }

  // Where each operand holds the element that kResult has at `element`.
  std::array<Index, kSlots> offsets_for(Index element) const {
    std::array<Index, kSlots> offsets{};
    for (int dim : order) {
      const Index coordinate = element % sizes[kResult][dim];
      element /= sizes[kResult][dim];
      for (int slot = 0; slot < kSlots; ++slot)
        offsets[slot] += sizes[slot][dim] > 1 ? coordinate * strides[slot][dim] : 0;
    }
    return offsets;
  }
};

// A thread's place in the plan.
template <class I>
struct Thread {
  const Walk<I>& walk;
  I offsets[kSlots] = {}, pack_position = 0, step_position = 0;

  Thread(const Walk<I>& walk, I kept, I reduced) : walk(walk) {
    const Grid<I>& grid = walk.grid;
    for (int dim = 0; dim < grid.rank; ++dim) {
      const I coordinate = take(dim < grid.kept_rank ? kept : reduced, grid.sizes[dim]);
      pack_position += coordinate * grid.pack.strides[dim];
      step_position += coordinate * grid.step.strides[dim];
      for (int slot = 0; slot < kSlots; ++slot) offsets[slot] += coordinate * walk.tracks[slot].strides[dim];
    }
  }

  void step() {
    pack_position += walk.grid.pack.step_stride;
    step_position += walk.grid.step.step_stride;
    for (int slot = 0; slot < kSlots; ++slot) offsets[slot] += walk.tracks[slot].step_stride;
  }

  // A regular kernel takes whole packs, with no test.
  int count(int pack_size) const {
    const Grid<I>& grid = walk.grid;
    while (sizeof(I) == 8 && pack_size > 0 && pack_position + (pack_size - 1) * grid.pack.pack_stride >= grid.pack_end)
      --pack_size;
    return pack_size;
  }

  const char* address(int slot, int i, int pack_size) const {
    const Track<I>& track = walk.tracks[slot];
    const char* pack = track.origin + Index(offsets[slot]) * track.unit;
    if (track.access != Access::vector) return pack + Index(i * track.pack_stride) * track.unit;
    const Index bytes = size_of(track.dtype), alignment = std::min<Index>(16, bytes * pack_size);
    require(reinterpret_cast<std::uintptr_t>(pack) % alignment == 0, "vectors are aligned");
    return pack + i * bytes;
  }
};

// What the lanes of a block that share an element of kSum add up, and where the first stores it.
struct BlockSum {
  Index values[kMaxPack] = {}, targets[kMaxPack] = {};
  int count = 0;
};

template <class I>
void run_thread(Problem& p, Thread<I> thread, int pack_size, BlockSum& sum, bool stores) {
  const Grid<I>& grid = thread.walk.grid;
  const Track<I>& summed = thread.walk.tracks[kSum];
  int count = 0;
  for (; thread.step_position < grid.step_end; thread.step()) {
    count = thread.count(pack_size);
    for (int i = 0; i < count; ++i) {
      const auto offset = [&](int slot) { return p.offset_of(slot, thread.address(slot, i, pack_size)); };
      const Index element = offset(kResult);
      require(element >= 0 && element < std::ssize(p.visits), "elements are in range");
      const auto expected = p.offsets_for(element);
      for (int slot : {kInput, kBroadcast, kSum}) {
        require((slot == kSum && summed.access == Access::summed) || offset(slot) == expected[slot],
                "all operands are at the same element");
      }
      ++p.visits[element];
      if (thread.pack_position < grid.repeats_from || i == pack_size - 1)
        sum.values[grid.pack_is_reduced ? 0 : i] += p.term(element);
    }
  }
  if (!stores || summed.access != Access::summed) return;
  sum.count = grid.pack_is_reduced ? 1 : count;
  for (int i = 0; i < sum.count; ++i)
    sum.targets[i] = (thread.address(kSum, i, pack_size) - summed.origin) / size_of(summed.dtype);
}

// Returns how many visits are spare: packs that are not adjacent overlap at the end of their row.
template <class I>
Index run(Problem& p, const Sweep& sweep, int pack_size) {
  FakeHost host;
  std::vector<PartialSums> partial;
  const Walk<I> walk = plan_walk<I>(sweep, pack_size, host, partial);
  const Grid<I>& grid = walk.grid;
  ++seen[sizeof(I) == 4 ? "regular" : "general"];
  seen["long walks"] += grid.step.step_stride < grid.step_end;
  seen["split sums"] += !partial.empty();
  require(grid.threads_x * grid.threads_y <= kBlockThreads, "a block has few enough threads");

  const Index count = std::ssize(p.sums), splits = partial.empty() ? 1 : partial[0].count;
  std::vector<Index> parts(splits * count, -1);
  const bool inner = grid.reduced_is_inner;
  for (unsigned block = 0; block < grid.blocks; ++block) {
    unsigned block_y = block;
    const unsigned block_x = take(block_y, grid.inner_blocks);
    std::vector<BlockSum> sums(inner ? grid.threads_y : grid.threads_x);
    for (unsigned thread = 0; thread < grid.threads_x * grid.threads_y; ++thread) {
      const unsigned lane_x = thread % grid.threads_x, lane_y = thread / grid.threads_x;
      const I x = I{block_x} * grid.threads_x + lane_x, y = I{block_y} * grid.threads_y + lane_y;
      const I kept = inner ? y : x, reduced = inner ? x : y;
      if (kept >= grid.kept_threads || reduced >= grid.reduced_threads) continue;
      run_thread(p, Thread<I>(walk, kept, reduced), pack_size, sums[inner ? lane_y : lane_x],
                 (inner ? lane_x : lane_y) == 0);
    }
    for (const BlockSum& sum : sums) {
      for (int i = 0; i < sum.count; ++i) parts.at((inner ? block_x : block_y) * count + sum.targets[i]) = sum.values[i];
    }
  }
  if (sweep.reduced) {
    require(std::ranges::count(parts, -1) == 0, "every partial sum is stored");
    for (Index i = 0; i < splits * count; ++i) p.sums[i % count] += parts[i];
  }
  const Index packed = grid.pack_end, spacing = grid.pack.pack_stride;
  const auto is_packed = [&](Index stride) { return stride == pack_size || stride == 2 * pack_size; };
  const bool adjacent = spacing == 1 && std::any_of(grid.pack.strides, grid.pack.strides + grid.rank, is_packed);
  return adjacent ? 0 : packed % pack_size * (pack_size - 1) * (numel(sweep.sizes) / packed);
}

Order random_order(int rank) {
  Order order = fixed_order(rank, Layout::row_major);
  if (below(2)) std::shuffle(order.begin(), order.end(), generator);
  return order;
}

void draw(Problem& p, Shape shape, DType dtype, bool may_sum) {
  const int rank = std::ssize(shape);
  p.order = random_order(rank);
  p.bytes = size_of(dtype);
  std::ranges::fill(p.sizes, shape);
  for (int dim = 0; dim < rank; ++dim) {
    if (may_sum && below(3) == 0) p.sizes[kBroadcast][dim] = p.sizes[kSum][dim] = 1;
  }
  problem = std::to_string(p.bytes) + "-byte elements";
  for (int slot = 0; slot < kSlots; ++slot) {
    const bool is_input = slot < kResult;
    p.strides[slot] = dense_strides(p.sizes[slot], is_input && below(3) == 0 ? random_order(rank) : p.order);
    const Index spacing = is_input ? one_of({1, 1, 1, 2}) : 1, start = is_input ? one_of({0, 0, 0, 1}) : 0;
    problem += "\nslot " + std::to_string(slot) + " from " + std::to_string(start) + ", size*stride:";
    for (int dim = 0; dim < rank; ++dim)
      problem += " " + std::to_string(p.sizes[slot][dim]) + "*" + std::to_string(p.strides[slot][dim] *= spacing);
    void* data = reinterpret_cast<void*>((Index{slot + 1} << 40) + start * p.bytes);
    p.buffers.push_back({true, data, dtype, rank, p.sizes[slot].data(), p.strides[slot].data()});
  }
  p.visits.resize(numel(shape));
  p.sums.resize(numel(p.sizes[kSum]));
}

void check(const Shape& shape, bool wants_tail) {
  const bool may_sum = !wants_tail;
  const DType dtype = below(2) ? DType::bfloat16 : DType::float32;
  Problem p;
  draw(p, shape, dtype, may_sum);
  FakeHost host;
  const PassSpec pass{};
  const std::vector<Sweep> sweeps = plan_sweeps({host, pass, dtype, nullptr, p.buffers, kResult});
  require(sweeps.size() == 1, "one sweep serves one sum");

  // As launch_cuda() does. Kernels with many slots take smaller packs.
  const int pack_size = one_of({16 / p.bytes, 16 / p.bytes, 16 / p.bytes, 2, 1});
  problem += "\npacks of " + std::to_string(pack_size);
  Sweep body = sweeps[0];
  std::optional<Sweep> rest = cut_tail(body, pack_size, pack_size == 8 && !may_sum);
  if (wants_tail && !rest) return;
  Index spare = 0;
  if (is_regular(body, pack_size)) {
    seen["tails"] += rest.has_value();
    spare += run<std::uint32_t>(p, body, pack_size);
  } else {
    rest = sweeps[0];
  }
  if (rest) spare += run<std::uint64_t>(p, *rest, std::min(pack_size, 4));
  seen["overlapping packs"] += spare > 0;

  require(std::ranges::count(p.visits, 0) == 0, "every element is taken");
  require(std::accumulate(p.visits.begin(), p.visits.end(), Index{0}) == numel(shape) + spare,
          "no element is taken twice, except where packs overlap");
  if (!body.reduced) return;
  for (Index element = 0; element < numel(shape); ++element) p.sums[p.offsets_for(element)[kSum]] -= p.term(element);
  require(std::ranges::count(p.sums, 0) == std::ssize(p.sums), "each sum has each term once");
}

int main() {
  for (int turn = 0; turn < 3000; ++turn) {
    // Threads walk only in a sweep that more than fills a GPU.
    const Index most = turn % 300 == 0 ? 16 * kThreadsToFill : 3000;
    Shape shape;
    for (int rank = below(5); rank > 0; --rank)
      shape.push_back(std::min(most / numel(shape), one_of({1, 2, 3, 8, 16, 31, 33, 40, 264, 1025})));
    if (most > 3000) shape.push_back(most / numel(shape));
    std::shuffle(shape.begin(), shape.end(), generator);
    check(shape, false);
  }
  // Only sweeps as large as these have a tail cut off.
  for (int turn = 0; turn < 100 && seen["tails"] < 4; ++turn)
    check(turn % 2 ? Shape{16 * kThreadsToFill + 5} : Shape{1031, 4099}, true);
  for (const auto& [kind, count] : seen) std::printf("%s: %d\n", kind.c_str(), count);
}
