// A pointwise op's CUDA kernels: one for flat tensors, and one for every other case.
#pragma once

#include "opsmith/cuda/check.h"
#include "opsmith/pointwise/element.h"
#include "opsmith/pointwise/pack.cuh"

namespace opsmith::detail::pointwise {

// Loads a pack of each input, runs the op, and stores or sums each result.
template <class K, int V, bool Sums, class PlaceOf>
__device__ __forceinline__ void run_packs(Packs<K, V>& packs, const PlaceOf& place_of, int count,
                                          std::uint64_t present, const typename K::Params& params) {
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
      value = !Sums ? computed : i < count ? value + computed : value;
    });
  }
  static_for<K::kWrites>([&](auto result) {
    constexpr int slot = K::kReads + result;
    const Place place = place_of(slot);
    if (place.access == Access::none || (Sums && place.access == Access::summed)) return;
    pack_of<slot>(packs).store(place);
    pack_of<slot>(packs) = {};
  });
}

template <int Slots>
struct FlatArguments {
  char* data[Slots];
  DType dtypes[Slots];
  int sizes[Slots];
  Index numel;
  std::uint64_t present;
};

template <class K, int V>
__global__ void __launch_bounds__(kBlockThreads)
    flat_kernel(const FlatArguments<K::kSlots> arguments, const typename K::Params params) {
  const Index first = (Index{blockIdx.x} * kBlockThreads + threadIdx.x) * V;
  if (first >= arguments.numel) return;
  const int count = arguments.numel - first < V ? static_cast<int>(arguments.numel - first) : V;
  const auto place_of = [&](int slot) {
    const Index size = arguments.sizes[slot];
    return Place{arguments.data[slot] + first * size, size,
                 arguments.dtypes[slot], arguments.data[slot] ? Access::vector : Access::none, count};
  };
  Packs<K, V> packs;
  run_packs<K, V, false>(packs, place_of, count, arguments.present, params);
}

template <int Slots>
struct WalkArguments {
  Grid grid;
  Track tracks[Slots];
};

// Sums a pack over the block's reduced lanes, and stores it. Every thread must call it.
template <class F, int V>
__device__ __noinline__ void sum_over_block(Pack<F, V> pack, Place place, bool reduced_is_inner,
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
  for (unsigned half = lanes / 2; half > 0; half /= 2) {
    __syncthreads();
    if (lane >= half) continue;
    for (int i = 0; i < sums; ++i) shared[i][thread] += shared[i][thread + half * lane_stride];
  }
  for (int i = 0; lane == 0 && i < sums && i < place.count; ++i) {
    with_storage<F>(place.dtype, [&]<class T>(T) { *place.at<T>(i) = static_cast<T>(shared[i][thread]); });
  }
  __syncthreads();
}

template <class K, int V>
__global__ void __launch_bounds__(kBlockThreads)
    walk_kernel(const __grid_constant__ WalkArguments<K::kSlots> arguments, const typename K::Params params) {
  const Grid& grid = arguments.grid;
  const Track* tracks = arguments.tracks;
  // Without sums there is one row of blocks, and nothing is reduced.
  const unsigned block_y = K::kGradients ? blockIdx.x / grid.inner_blocks : 0;
  const unsigned block_x = blockIdx.x - block_y * grid.inner_blocks;
  const std::uint64_t x = std::uint64_t{block_x} * blockDim.x + threadIdx.x;
  const std::uint64_t y = std::uint64_t{block_y} * blockDim.y + threadIdx.y;
  const std::uint64_t kept = grid.reduced_is_inner ? y : x;
  const std::uint64_t reduced = grid.reduced_is_inner ? x : y;
  const bool active = kept < grid.kept_threads && reduced < grid.reduced_threads;

  char* addresses[K::kSlots];
  Index pack_position = 0;
  Index step_position = 0;
  OP_UNROLL
  for (int slot = 0; slot < K::kSlots; ++slot) addresses[slot] = tracks[slot].origin;
  std::uint64_t index = kept;
#pragma unroll 1
  for (int dim = 0; dim < grid.rank; ++dim) {
    if (dim == grid.kept_rank) index = reduced;
    const Divider& size = grid.sizes[dim];
    const std::uint64_t outer = (__umul64hi(index, size.multiplier) + index) >> size.shift;
    const Index coordinate = index - outer * size.divisor;
    index = outer;
    pack_position += coordinate * grid.pack.strides[dim];
    step_position += coordinate * grid.step.strides[dim];
    OP_UNROLL
    for (int slot = 0; slot < K::kSlots; ++slot) addresses[slot] += coordinate * tracks[slot].strides[dim];
  }

  int count = 0;
  const auto place_of = [&](int slot) {
    const Track& track = tracks[slot];
    return Place{addresses[slot], track.pack_stride, track.dtype, track.access, count};
  };
  Packs<K, V> packs;
#pragma unroll 1
  while (active && step_position < grid.step_end) {
    count = V;
#pragma unroll 1
    while (pack_position + (count - 1) * grid.pack.pack_stride >= grid.pack_end) --count;
    step_position += grid.step.step_stride;
    pack_position += grid.pack.step_stride;
    // Asking for the next step now doubles the bytes in flight, and takes no registers.
    if (grid.prefetch && step_position < grid.step_end) {
      OP_UNROLL
      for (int slot = 0; slot < K::kReads; ++slot) {
        if (tracks[slot].access != Access::vector || tracks[slot].step_stride == 0) continue;
        asm volatile("prefetch.global.L2 [%0];" ::"l"(addresses[slot] + tracks[slot].step_stride));
      }
    }
    run_packs<K, V, K::kGradients>(packs, place_of, count, grid.present, params);
    OP_UNROLL
    for (int slot = 0; slot < K::kSlots; ++slot) addresses[slot] += tracks[slot].step_stride;
  }

  if constexpr (K::kGradients) {
    const unsigned split = grid.reduced_is_inner ? block_x : block_y;
    static_for<K::kWrites>([&](auto result) {
      constexpr int slot = K::kReads + result;
      if (tracks[slot].access != Access::summed) return;
      Place place = place_of(slot);
      place.address += split * tracks[slot].split_stride;
      sum_over_block(pack_of<slot>(packs), place, grid.reduced_is_inner, grid.pack_is_reduced);
    });
  }
}

template <class K, int V>
void launch_sweep(const Sweep& sweep, const Launch& launch, const typename K::Params& params) {
  const auto stream = static_cast<cudaStream_t>(launch.stream);
  if constexpr (V > 1) {
    if (is_flat(sweep, V)) {
      FlatArguments<K::kSlots> arguments{.numel = sweep.sizes[0], .present = sweep.present()};
      for (int slot = 0; slot < K::kSlots; ++slot) {
        arguments.data[slot] = sweep.operands[slot].data;
        arguments.dtypes[slot] = sweep.operands[slot].dtype;
        arguments.sizes[slot] = size_of(sweep.operands[slot].dtype);
      }
      const auto blocks = static_cast<unsigned>(cdiv(sweep.sizes[0], kBlockThreads * V));
      flat_kernel<K, V><<<blocks, kBlockThreads, 0, stream>>>(arguments, params);
      return check_launch(launch.host);
    }
  }
  const Walk walk = plan_walk(sweep, V, launch.host);
  WalkArguments<K::kSlots> arguments{walk.grid};
  for (int slot = 0; slot < K::kSlots; ++slot) arguments.tracks[slot] = walk.tracks[slot];
  const dim3 threads(walk.grid.threads_x, walk.grid.threads_y);
  walk_kernel<K, V><<<walk.grid.blocks, threads, 0, stream>>>(arguments, params);
  check_launch(launch.host);
  finish_sums(sweep, walk, launch);
}

// Packs of 16 bytes, as far as registers allow. Each size is compiled apart, so float64 and the
// higher derivatives take one element at a time.
template <class K>
constexpr int pack_size(int element_bytes) {
  if (K::kPass > Pass::backward || sizeof(typename K::Float) == 8) return 1;
  return K::kSlots > 20 ? 2 : K::kSlots > 10 ? 4 : 16 / element_bytes;
}

template <class Glue>
void launch_cuda(const Launch& launch, const typename Glue::Params& params) {
  with_kernel<Glue>(launch.pass, launch.dtype, [&]<class K>(std::type_identity<K>) {
    constexpr int narrow = pack_size<K>(Glue::kOp.dtypes.has_16_bit() ? 2 : 4);
    constexpr int wide = pack_size<K>(Glue::kOp.dtypes.has(DType::float32) ? 4 : 2);
    const auto run = size_of(launch.dtype) == 2 ? launch_sweep<K, narrow> : launch_sweep<K, wide>;
    for (const Sweep& sweep : plan_sweeps(launch)) run(sweep, launch, params);
  });
}

}  // namespace opsmith::detail::pointwise
