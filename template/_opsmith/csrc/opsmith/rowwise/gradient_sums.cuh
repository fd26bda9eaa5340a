// The gradients of a rowwise op's weights, which are summed over rows in a fixed order.
//
// Each thread adds to memory of its own. After a task the block joins the sums of its rows, and
// stores the result as that split's part. core/finish.h then adds up the parts.
#pragma once

#include "opsmith/rowwise/fragment.cuh"
#include "opsmith/rowwise/team.cuh"

namespace opsmith::detail::rowwise {

// They are in shared memory, unless the kernel `MayChunk` and the grid has other memory for them.
template <class F, class Span, bool MayChunk>
class GradientSums {
  static constexpr int kQuad = std::min(Span::kMost, kPack);
  using Quad = Vector<F, kQuad>;

 public:
  // A thread's sums of one tensor. An odd count of quads keeps neighbours in different banks.
  struct Own {
    Quad quads[Span::kMost / kQuad | 1];
  };

  __device__ __forceinline__ explicit GradientSums(const Grid& grid)
      : memory_(reinterpret_cast<Own*>(shared_memory + grid.exchange_bytes)) {
    if (MayChunk && grid.gradient_sums)
      memory_ = static_cast<Own*>(grid.gradient_sums) + blockIdx.x * count(grid) * blockDim.x;
  }

  __device__ __forceinline__ void clear(const Grid& grid) const {
    OP_NO_UNROLL
    for (Number i = 0; i < count(grid); ++i) memory_[i * blockDim.x + threadIdx.x] = {};
  }

  // What is added for an element that does not exist is never read.
  __device__ __forceinline__ void add(const Grid& grid, int sum, Index chunk,
                                      const Fragment<F, Span>& terms) const {
    Quad* quads = at(grid, sum, chunk)[threadIdx.x].quads;
    Span::template for_each<kQuad>(grid, [&](int first) {
      Quad totals = quads[first / kQuad];
      OP_UNROLL
      for (int i = 0; i < kQuad; ++i) totals.values[i] += terms[first + i];
      quads[first / kQuad] = totals;
    });
  }

  // The block's rows all have the elements of `span`, and share them out. This calls take(i, total)
  // for the thread's share. A barrier must precede and follow it.
  template <class Team, class Take>
  __device__ __forceinline__ void join(const Grid& grid, const Team& team, int sum, Index chunk,
                                       const Span& span, const Take& take) const {
    const int bits = team.across_bits(grid);
    const Own* column = at(grid, sum, chunk) + (team.lane << bits);
    OP_NO_UNROLL
    for (unsigned first = team.row * kQuad; first < span.count;
         first += grid.rows_per_block * kQuad) {
      Quad totals = {};
#pragma unroll 4
      for (unsigned row = 0; row < grid.rows_per_block; ++row) {
        const unsigned thread = ((row >> bits) * grid.lanes.divisor << bits) + row % (1u << bits);
        const Quad terms = column[thread].quads[first / kQuad];
        OP_UNROLL
        for (int i = 0; i < kQuad; ++i) totals.values[i] += terms.values[i];
      }
      take(first, totals);
    }
  }

 private:
  using Number = std::conditional_t<MayChunk, Index, unsigned>;

  static __device__ Number count(const Grid& grid) {
    return MayChunk ? grid.summed * (grid.last_chunk + 1) : grid.summed;
  }

  __device__ __forceinline__ Own* at(const Grid& grid, int sum, Index chunk) const {
    return memory_ + Number(MayChunk ? chunk * grid.summed + sum : sum) * blockDim.x;
  }

  Own* memory_;
};

}  // namespace opsmith::detail::rowwise
