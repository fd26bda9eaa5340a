// The general kernel of a gather or a scatter on the GPU. Each thread takes one element, in the
// order of memory.
#pragma once

#include "opsmith/core/cuda.cuh"
#include "opsmith/core/divider.h"
#include "opsmith/derived/launch.h"

namespace opsmith::detail::derived {

// Turns a thread's number into the coordinates of its element.
template <class I, int Rank>
struct Grid {
  Divider<I> sizes[Rank ? Rank : 1];
  I count;
  bool channels_last;

  explicit Grid(const Domain<Rank>& domain)
      : sizes{}, count(static_cast<I>(domain.count)), channels_last(domain.channels_last) {
    for (int dim = 0; dim < Rank; ++dim) sizes[dim] = make_divider<I>(domain.sizes[dim]);
  }

  __device__ __forceinline__ std::array<Index, Rank> coordinates(I number) const {
    std::array<Index, Rank> at{};
    if constexpr (Rank > 1) {
      I channel = channels_last ? take_remainder(number, sizes[1]) : 0;
      OP_UNROLL
      for (int dim = Rank - 1; dim > 1; --dim) at[dim] = take_remainder(number, sizes[dim]);
      if (!channels_last) channel = take_remainder(number, sizes[1]);
      at[1] = channel;
    }
    if constexpr (Rank > 0) at[0] = number;
    return at;
  }
};

// Left to aim for full occupancy, ptxas saves registers by waiting for each load in turn.
template <class K>
constexpr int kMinBlocks = K::kTargets > 0 ? 2 : 4;

template <class Glue, class K, class I, int Rank>
__global__ void __launch_bounds__(kBlockThreads, kMinBlocks<K>)
    general_kernel(const __grid_constant__ typename K::Tensors tensors,
                   const __grid_constant__ typename K::Targets targets,
                   const __grid_constant__ typename Glue::Params params, const Grid<I, Rank> grid) {
  typename K::Targets own;
  static_for<K::kTargets>([&](auto i) { own[i] = targets[i].for_this_thread(); });
  const I number = I{blockIdx.x} * I{kBlockThreads} + threadIdx.x;
  if (number >= grid.count) return;
  const K kernel(tensors, own);
  run_element<Glue>(kernel, params, grid.coordinates(number));
  assert_in_range(kernel.in_range);
}

template <class Glue, class K, int Rank>
void run_cuda(const Launch& launch, const typename Glue::Params& params,
              const Domain<Rank>& domain) {
  using F = typename K::Float;
  using I = std::make_unsigned_t<typename K::Offset>;
  // Past 2^31 blocks the launch fails with an error, rather than wrapping round.
  const Index blocks = std::min<Index>(cdiv(domain.count, kBlockThreads), UINT32_MAX);
  const auto tensors = tensors_of<K>(launch);
  const Grid<I, Rank> grid(domain);
  sum_atomically<F>(launch, summed_results<Glue>(launch),
                    [&](std::span<const AtomicTarget<F>> given) {
                      typename K::Targets targets;
                      std::copy_n(given.begin(), K::kTargets, targets.begin());
                      opsmith::launch(general_kernel<Glue, K, I, Rank>,
                                      Blocks{static_cast<unsigned>(blocks), kBlockThreads}, tensors,
                                      targets, params, grid);
                    });
}

// Whether a count, a size or an offset is too large for 32 bits.
template <class Glue>
bool is_wide(const Launch& launch, const typename Glue::Params& params, Index elements) {
  Index largest = elements;
  for (const auto size : Glue::kSizes) largest = std::max(largest, params.*size);
  for (const Buffer& buffer : launch.buffers) {
    largest = std::max(largest, buffer.extent());
    for (int dim = 0; dim < buffer.rank; ++dim) largest = std::max(largest, buffer.sizes[dim]);
  }
  return largest >= INT32_MAX / 2;
}

// Call it inside as_current().
template <class Glue, bool kPerDType>
void launch_cuda(const Launch& launch, const typename Glue::Params& params) {
  const Domain<Glue::kOverRank> domain(launch, Glue::kOver);
  if (domain.count == 0) return zero_results(launch);
  dispatch<Glue, kPerDType>(
      launch, is_wide<Glue>(launch, params, domain.count),
      [&]<class K>(std::type_identity<K>) { run_cuda<Glue, K>(launch, params, domain); });
}

}  // namespace opsmith::detail::derived
