// The gradients of a rowwise op's weights, which are summed over rows in a fixed order.
//
// Each thread adds to packs of its own. After a task the block joins those of its rows, and stores
// the result as that split's part. core/finish.h then adds up the parts.
#pragma once

#include "opsmith/core/vector.h"
#include "opsmith/rowwise/span.cuh"

namespace opsmith::detail::rowwise {

template <class F, int V>
class GradientSums {
 public:
  __device__ __forceinline__ GradientSums(const Grid& grid, char* shared, int count)
      : memory_(reinterpret_cast<Vector<F, V>*>(shared + grid.exchange_bytes)) {
    if (!grid.gradient_sums) return;
    memory_ = static_cast<Vector<F, V>*>(grid.gradient_sums) +
              blockIdx.x * packs(grid, count) * blockDim.x;
  }

  __device__ __forceinline__ void clear(const Grid& grid, int count) const {
    OP_NO_UNROLL
    for (Index i = 0; i < packs(grid, count); ++i) memory_[i * blockDim.x + threadIdx.x] = {};
  }

  __device__ __forceinline__ void add(const Grid& grid, int sum, Index chunk, int pack,
                                      const Vector<F, V>& terms, int count) const {
    Vector<F, V>& own = at(grid, sum, chunk, pack)[threadIdx.x];
    Vector<F, V> totals = own;
    OP_UNROLL
    for (int i = 0; i < V; ++i) totals.values[i] += i < count ? terms.values[i] : 0;
    own = totals;
  }

  // The threads that hold the same columns share those out. A barrier must precede and follow it.
  __device__ __forceinline__ void store(const Grid& grid, const Team& team, const Track& track,
                                        char* part) const {
    const unsigned across = 1u << grid.across_bits, stride = grid.lanes.divisor * across;
    OP_NO_UNROLL
    for (Index chunk = 0; chunk < grid.chunks; ++chunk) {
      const Span<V> span(grid, team, chunk);
      OP_NO_UNROLL
      for (int i = team.row; i < span.count; i += grid.rows_per_block) {
        const Vector<F, V>* column = at(grid, track.sum, chunk, i / V) + team.lane * across;
        F total = 0;
        for (unsigned row = 0; row < grid.rows_per_block; ++row)
          total += column[(row >> grid.across_bits) * stride + (row & (across - 1))].values[i % V];
        *reinterpret_cast<F*>(part + span.position(i) * track.stride) = total;
      }
    }
  }

  static __host__ __device__ Index packs(const Grid& grid, int count) {
    return count * grid.chunks * grid.packs;
  }

 private:
  __device__ __forceinline__ Vector<F, V>* at(const Grid& grid, int sum, Index chunk,
                                              int pack) const {
    return memory_ + ((sum * grid.chunks + chunk) * grid.packs + pack) * blockDim.x;
  }

  Vector<F, V>* memory_;
};

}  // namespace opsmith::detail::rowwise
