// How GPU threads share the work of a planned kernel.
//
// Each tile of a result is an *element* of the work. Where elements are too few to fill the GPU,
// as a filter's weights are, several threads each take a *part* of an element's sum. Those in one
// block then add theirs up, and finish() adds what the blocks leave. The order is always the same.
#pragma once

#include <bit>

#include "opsmith/core/check.h"
#include "opsmith/core/finish.h"
#include "opsmith/core/occupancy.h"
#include "opsmith/core/reduce.cuh"
#include "opsmith/derived/planned/memory.cuh"

namespace opsmith::detail::planned {

template <class F, class T>
using Like = T;
template <class X>
constexpr int kLanesOf = 1;

}  // namespace opsmith::detail::planned

#include "opsmith/derived/planned/sums.h"

namespace opsmith::detail::planned {

constexpr int kThreads = 128;
#define OPSMITH_BOUNDS __launch_bounds__(kThreads, 4)

struct Work {
  int elements;
  int turns;             // of the loop that the parts share
  int lanes = 1;         // the parts in one block
  int width = kThreads;  // the elements in one block
  int blocks = 1;        // that share an element
  int parts = 1;
  int slabs = 1;
  Divider32 inner;  // the lanes or the width, whichever counts neighbouring threads
  bool fits;
};

// Where memory runs along the sum, an element's parts are lanes of a warp, and `along_sum` says how
// many are of use. Otherwise it is 0.
inline Work share_work(Extents outer, Extents split, int along_sum, bool has_one_block, Index) {
  constexpr Index kLeastTurns = 4;
  Work work{.elements = count_of(outer), .turns = count_of(split)};
  work.fits = work.elements > 0 && work.turns > 0;
  if (!work.fits || split.size() == 0) return work;
  const Index wanted = cdiv(kThreadsToFill * (along_sum ? 2 : 1), work.elements);
  if (along_sum) {
    // Each lane should have two turns to pay for starting it, and a sector should have four lanes.
    const Index usual = std::clamp(work.turns / 2, 4, along_sum);
    const Index lanes = std::min<Index>({work.turns, std::max(wanted, usual), kWarp});
    work.lanes = std::bit_ceil<unsigned>(lanes);
    work.width = kThreads / work.lanes;
  } else {
    const Index lanes = std::clamp<Index>(std::min(wanted, work.turns / kLeastTurns), 1, kThreads);
    const Index least_width = std::min<Index>(work.elements, has_one_block ? 8 : kWarp);
    work.width = std::max<Index>(kThreads / lanes, least_width);
    work.lanes = kThreads / work.width;
  }
  const Index blocks = std::min(wanted / work.lanes, work.turns / (work.lanes * kLeastTurns));
  work.blocks = has_one_block ? 1 : std::clamp<Index>(blocks, 1, 4096);
  work.parts = work.blocks * work.lanes;
  work.inner = divider(along_sum ? work.lanes : work.width);
  return work;
}

// Rows that the data picks, from a table too large for the L2 cache, come from memory each time.
// So a launch goes through the table in slabs of columns that do fit. This gives a slab's width in
// tiles, for rows of `tiles` tiles of `tile_bytes`. A column of tiles takes `column_bytes`.
inline Index slab_width(Index tiles, Index tile_bytes, Index column_bytes) {
  constexpr Index kCached = 16 << 20, kLine = 128;
  Index width = tiles;
  while (width * column_bytes > kCached && width % 2 == 0 && width * tile_bytes >= 2 * kLine)
    width /= 2;
  return width * column_bytes <= 2 * kCached && tiles / width < 1024 ? width : tiles;
}

PLANNED_FN int thread_number() { return blockIdx.x * kThreads + threadIdx.x; }

template <bool IsAlongSum>
class Worker {
 public:
  int element, part;
  int end;     // of its turns. A spare thread has none
  bool leads;  // it writes the sums of its block's parts

  PLANNED_FN explicit Worker(const Work& work) : work_(work) {
    int high = threadIdx.x;
    const int low = take(high, work.inner);
    const int lane = IsAlongSum ? low : high;
    element = blockIdx.x * work.width + (IsAlongSum ? high : low);
    const bool is_spare = element >= work.elements || lane >= work.lanes;
    element = is_spare ? 0 : element;
    part = is_spare ? work.parts : blockIdx.y * work.lanes + lane;
    end = is_spare ? 0 : work.turns;
    leads = !is_spare && lane == 0;
  }

  // Leaves the leader with the sums of all its block's parts. The whole block calls it.
  template <class Sum, int N>
  PLANNED_FN void combine(Sum (&sums)[N]) const {
    if (work_.lanes == 1) return;
    if constexpr (IsAlongSum) {
      OP_NO_UNROLL
      for (int distance = work_.lanes / 2; distance > 0; distance /= 2) {
        OP_UNROLL
        for (Sum& sum : sums) sum = sum + shuffle_xor(~0u, sum, distance);
      }
    } else {
      constexpr int kAtOnce = 8;
      __shared__ Sum shared[kAtOnce][kThreads];
      OP_UNROLL
      for (int first = 0; first < N; first += kAtOnce) {
        const auto each = [&](const auto& body) {
          OP_UNROLL
          for (int i = 0; i < kAtOnce && first + i < N; ++i) body(sums[first + i], shared[i]);
        };
        __syncthreads();
        each([](const Sum& sum, Sum* row) { row[threadIdx.x] = sum; });
        __syncthreads();
        OP_NO_UNROLL
        for (int lane = 1; leads && lane < work_.lanes; ++lane)
          each(
              [&](Sum& sum, const Sum* row) { sum = sum + row[threadIdx.x + lane * work_.width]; });
      }
    }
  }

 private:
  const Work& work_;
};

template <class Arguments>
using Entry = void (*)(Arguments);

inline Parted parted(Call& call, const Operand& result, const Work& work) {
  return call.parted(result, work.blocks);
}

using TargetArgument = Target;
inline Target target(const Call& call, const Operand& result) {
  return static_cast<const Target*>(call.targets)[call.position_of(result)];
}

// Doubles are added one by one, which is faster if lanes are on adjacent elements.
inline bool takes_packs(const Target& target) { return target.mode != derived::SumMode::doubles; }

inline bool run(Call& call, const void* kernel, void* arguments, const Work& work) {
  const Launch& launch = call.launch;
  const dim3 blocks(cdiv(work.elements, work.width), work.blocks, work.slabs);
  cudaLaunchKernel(kernel, blocks, kThreads, &arguments, 0,
                   static_cast<cudaStream_t>(launch.stream));
  check_launch(launch.host);
  std::vector<PartialSums> sums;
  call.finish_parts([&](float* parts, Index count, const Buffer& result) {
    sums.push_back({parts, false, count, result.numel(), result.data, result.dtype});
  });
  finish(sums, launch);
  return true;
}

template <class Arguments>
bool run(Call& call, Entry<Arguments> kernel, Arguments arguments) {
  return run(call, reinterpret_cast<const void*>(kernel), &arguments, arguments.work);
}

// Runs `stage`, whose kernels add to these results.
inline bool with_atomic_sums(Call& call, std::initializer_list<Scattered> results,
                             const std::function<bool()>& stage) {
  bool is_done = true;
  call.scattered = results;
  derived::sum_atomically<float>(call.launch, call.describe(results), [&](auto targets) {
    call.targets = targets.data();
    is_done &= stage();
  });
  return is_done;
}

}  // namespace opsmith::detail::planned
