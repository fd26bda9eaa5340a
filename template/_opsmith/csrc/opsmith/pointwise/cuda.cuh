// A pointwise op's CUDA kernel and its launch. walk.h says how threads share the work.
#pragma once

#include "opsmith/core/check.h"
#include "opsmith/core/reduce.cuh"
#include "opsmith/pointwise/element.h"
#include "opsmith/pointwise/pack.cuh"

namespace opsmith::detail::pointwise {

// Loads a pack of each input, runs the op, and stores or sums each result.
// If the pack `repeats` others, only its last element counts towards a sum.
template <class K, int V, class PlaceOf>
__device__ __forceinline__ void run_packs(Packs<K, V>& packs, const PlaceOf& place_of, int count,
                                          bool repeats, std::uint64_t present,
                                          const typename K::Params& params) {
  static_for<K::kReads>([&](auto slot) { pack_of<slot>(packs).request(place_of(slot)); });
  static_for<K::kReads>([&](auto slot) { pack_of<slot>(packs).receive(place_of(slot)); });
  OP_UNROLL
  for (int i = 0; i < V; ++i) {
    K kernel;
    kernel.present = present;
    static_for<K::kReads>([&](auto slot) {
      using L = typename K::template LaneOf<slot>;
      kernel.cells[slot].template as<L>() = pack_of<slot>(packs).values[i];
    });
    kernel.run(params);
    static_for<K::kWrites>([&](auto result) {
      constexpr int slot = K::kReads + result;
      using L = typename K::template LaneOf<slot>;
      L& value = pack_of<slot>(packs).values[i];
      const L computed = kernel.cells[slot].template as<L>();
      const bool counted =
          repeats && i < V - 1 && place_of(Slot<slot>{}).track.access == Access::summed;
      value = !K::kGradients ? computed : i < count && !counted ? value + computed : value;
    });
  }
  static_for<K::kWrites>([&](auto result) {
    constexpr int slot = K::kReads + result;
    const auto place = place_of(Slot<slot>{});
    if (place.track.access == Access::none || place.track.access == Access::summed) return;
    pack_of<slot>(packs).store(place);
    pack_of<slot>(packs) = {};
  });
}

// Sums a pack over the block's reduced lanes, and stores it. Every thread must call it.
template <class F, int V>
__device__ __noinline__ void sum_over_block(Vector<F, V> pack, char* target, Index stride,
                                            DType dtype, int count, bool reduced_is_inner,
                                            bool pack_is_reduced) {
  __shared__ F shared[V][kBlockThreads];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  const unsigned lane = reduced_is_inner ? threadIdx.x : threadIdx.y;
  const unsigned lanes = reduced_is_inner ? blockDim.x : blockDim.y;
  const unsigned lane_stride = reduced_is_inner ? 1 : blockDim.x;
  const int sums = pack_is_reduced ? 1 : V;
  OP_UNROLL
  for (int i = V - 1; i >= 0; --i) {
    if (i < sums) {
      shared[i][thread] = pack.values[i];
    } else {
      pack.values[0] += pack.values[i];
    }
  }
  reduce_threads(lane, lanes, [&](unsigned by) {
    OP_NO_UNROLL
    for (int i = 0; i < sums; ++i) shared[i][thread] += shared[i][thread + by * lane_stride];
  });
  OP_NO_UNROLL
  for (int i = 0; lane == 0 && i < sums && i < count; ++i) {
    with_storage<F>(dtype, [&]<class T>(T) {
      *reinterpret_cast<T*>(target + i * stride) = static_cast<T>(shared[i][thread]);
    });
  }
  __syncthreads();
}

// The general kernel reads each dtype at run time, counts in 64 bits and masks partial packs.
struct General {
  using I = std::uint64_t;
  static constexpr bool kRegular = false;
};

// A regular sweep in one dtype needs none of that, which halves the work around the maths.
template <DType D>
struct Regular {
  using I = std::uint32_t;
  static constexpr bool kRegular = true;
  static constexpr DType kDType = D;
};

template <class I, int Slots>
struct Arguments {
  Grid<I> grid;
  Track<I> tracks[Slots];
};

template <class K, int V, class Variant, class I = typename Variant::I>
__global__ void __launch_bounds__(kBlockThreads)
    walk_kernel(const __grid_constant__ Arguments<I, K::kSlots> arguments,
                const typename K::Params params) {
  const Grid<I>& grid = arguments.grid;
  const Track<I>* tracks = arguments.tracks;
  // Without sums there is one row of blocks, and nothing is reduced.
  constexpr bool sums = K::kGradients;
  unsigned block_y = blockIdx.x;
  const unsigned block_x = sums ? take_remainder(block_y, grid.inner_blocks) : blockIdx.x;
  const I x = I{block_x} * blockDim.x + threadIdx.x;
  const I y = sums ? I{block_y} * blockDim.y + threadIdx.y : 0;
  const I kept = sums && grid.reduced_is_inner ? y : x;
  const I reduced = sums && grid.reduced_is_inner ? x : y;
  const bool active = kept < grid.kept_threads && reduced < grid.reduced_threads;

  I offsets[K::kSlots] = {};
  I pack_position = 0;
  I step_position = 0;
  const auto move_along = [&](int dim, I coordinate) {
    pack_position += coordinate * grid.pack.strides[dim];
    step_position += coordinate * grid.step.strides[dim];
    OP_UNROLL
    for (int slot = 0; slot < K::kSlots; ++slot)
      offsets[slot] += coordinate * tracks[slot].strides[dim];
  };
  if (grid.rank == 1) {
    move_along(0, x);
  } else {
    I index = kept;
    OP_NO_UNROLL
    for (int dim = 0; dim < grid.rank; ++dim) {
      if (sums && dim == grid.kept_rank) index = reduced;
      move_along(dim, take_remainder(index, grid.sizes[dim]));
    }
  }

  int count = Variant::kRegular ? V : 0;
  const auto place_of = [&](auto slot) {
    DType dtype = tracks[slot].dtype;
    if constexpr (Variant::kRegular) {
      constexpr DType known = K::dtype_in(decltype(slot)::value, Variant::kDType);
      dtype = known;
    }
    return Place<I>{tracks[slot], offsets[slot], dtype, count};
  };
  Packs<K, V> packs;
  OP_NO_UNROLL
  while (active && step_position < grid.step_end) {
    if constexpr (!Variant::kRegular) {
      count = V;
      OP_NO_UNROLL
      while (count > 0 && pack_position + (count - 1) * grid.pack.pack_stride >= grid.pack_end)
        --count;
    }
    const bool repeats = pack_position >= grid.repeats_from;
    pack_position += grid.pack.step_stride;
    step_position += grid.step.step_stride;
    if (count > 0) run_packs<K, V>(packs, place_of, count, repeats, grid.present, params);
    OP_UNROLL
    for (int slot = 0; slot < K::kSlots; ++slot) offsets[slot] += tracks[slot].step_stride;
  }

  if constexpr (sums) {
    const Index split = grid.reduced_is_inner ? block_x : block_y;
    static_for<K::kWrites>([&](auto result) {
      constexpr int slot = K::kReads + result;
      const Track<I>& track = tracks[slot];
      if (track.access != Access::summed) return;
      const Index part = split * track.numel * (track.dtype == DType::float64 ? 8 : 4);
      sum_over_block(pack_of<slot>(packs).as_vector(),
                     track.origin + Index(offsets[slot]) * track.unit + part,
                     Index(track.pack_stride) * track.unit, track.dtype,
                     !active                ? 0
                     : grid.pack_is_reduced ? 1
                                            : count,
                     grid.reduced_is_inner, grid.pack_is_reduced);
    });
  }
}

template <class K, int V, class Variant>
void launch_walk(const Sweep& sweep, const Launch& launch, const typename K::Params& params) {
  using I = typename Variant::I;
  std::vector<PartialSums> sums;
  const Walk<I> walk = plan_walk<I>(sweep, V, launch.host, sums);
  Arguments<I, K::kSlots> arguments{walk.grid};
  for (int slot = 0; slot < K::kSlots; ++slot) arguments.tracks[slot] = walk.tracks[slot];
  const dim3 threads(walk.grid.threads_x, walk.grid.threads_y);
  const auto stream = static_cast<cudaStream_t>(launch.stream);
  walk_kernel<K, V, Variant><<<walk.grid.blocks, threads, 0, stream>>>(arguments, params);
  check_launch(launch.host);
  finish(sums, launch);
}

// Packs of 16 bytes, as far as registers allow.
template <class K>
constexpr int pack_size(DType dtype) {
  return !K::kCommon ? 1 : K::kSlots > 20 ? 2 : K::kSlots > 10 ? 4 : 16 / size_of(dtype);
}

// Launches the regular kernel for the dtype D, if it suits. What is left stays in `sweep`.
template <class K, DType D>
void try_regular(std::optional<Sweep>& sweep, const Launch& launch,
                 const typename K::Params& params) {
  constexpr int V = pack_size<K>(D);
  if (launch.dtype != D) return;
  for (int slot = 0; slot < K::kSlots; ++slot) {
    const Operand& operand = sweep->operands[slot];
    if (operand.data && !operand.summed && operand.dtype != K::dtype_in(slot, D)) return;
  }
  Sweep body = *sweep;
  std::optional<Sweep> tail = cut_tail(body, V, kReadsUnaligned<K, V>);
  if (!is_regular(body, V)) return;
  launch_walk<K, V, Regular<D>>(body, launch, params);
  sweep = std::move(tail);
}

template <class Glue>
void launch_cuda(const Launch& launch, const typename Glue::Params& params) {
  with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
    using K = Kernel<Glue, Known::value, F>;
    for (std::optional<Sweep> sweep : plan_sweeps(launch)) {
      for_each_dtype<Glue>([&](auto row) {
        using Row = decltype(row);
        if constexpr (K::kCommon && Row::kHeldAs == DType::float32)
          try_regular<K, Row::value>(sweep, launch, params);
      });
      if (sweep) launch_walk<K, pack_size<K>(DType::float32), General>(*sweep, launch, params);
    }
  });
}

}  // namespace opsmith::detail::pointwise
