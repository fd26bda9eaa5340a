// The threads that hold one row, and how they join their sums. grid.h has the picture.
//
// Every thread ends with the same bits, since each join is symmetric and all follow one order.
#pragma once

#include "opsmith/core/occupancy.h"
#include "opsmith/core/reduce.cuh"
#include "opsmith/rowwise/grid.h"
#include "opsmith/rowwise/reduction.h"

namespace opsmith::detail::rowwise {

struct Team {
  unsigned lane;  // this thread's number among its block's for its row
  unsigned row;   // that row's number in the block
  unsigned part, crew;
  unsigned exchanges = 0, letters = 0;  // so far, through shared memory and through the mailbox

  __device__ __forceinline__ explicit Team(const Grid& grid) : crew(blockIdx.x) {
    unsigned stack = threadIdx.x >> grid.across_bits;
    lane = take_remainder(stack, grid.lanes);
    row = stack << grid.across_bits | side(grid);
    part = take_remainder(crew, grid.parts);
  }

  // Which of the rows that lie side by side this thread has.
  static __device__ unsigned side(const Grid& grid) {
    return threadIdx.x & ((1u << grid.across_bits) - 1);
  }

  __device__ bool is_first() const { return lane == 0 && part == 0; }

  // Makes each of a thread's N sums the whole row's. reducer(Slot<I>{}) says how to join sum I.
  // All threads of the crew call it. A thread has room for `Most` sums in each buffer.
  template <int N, int Most, class X, class Reducers>
  __device__ __forceinline__ void reduce(const Grid& grid, char* shared, Partial<X> (&sums)[Most],
                                         const Reducers& reducer) {
    OP_NO_UNROLL
    for (bool has_all_parts = grid.parts.divisor == 1;; has_all_parts = true) {
      reduce_warp<N>(grid, sums, reducer);
      if (grid.team_warps > 1) {
        gather_warps<N>(grid, reinterpret_cast<Partial<X>*>(shared), sums, reducer);
        reduce_warp<N>(grid, sums, reducer);
      }
      if (has_all_parts) break;
      gather_parts<N>(grid, sums, reducer);
    }
  }

  template <class X, class How>
  __device__ __noinline__ Partial<X> reduce_one(const Grid& grid, char* shared, Partial<X> sum,
                                                How how) {
    Partial<X> sums[] = {sum};
    reduce<1>(grid, shared, sums, [&](auto) { return how; });
    return sums[0];
  }

 private:
  // The peak goes first, so that each lane rescales only once.
  template <int N, int Most, class X, class Reducers>
  static __device__ __forceinline__ void reduce_warp(const Grid& grid, Partial<X> (&sums)[Most],
                                                     const Reducers& reducer) {
    using F = typename X::Raw;
    static_for<N>([&](auto i) {
      const auto how = reducer(i);
      if constexpr (decltype(how)::kHasPeak) {
        const F peak =
            reduce_lanes(sums[i].peak, [&](F a, F b) { return how.higher(a, b); }, grid.team_bits);
        sums[i] = {peak, how.rescaled(sums[i], peak)};
      }
    });
    // All totals take each step together, which overlaps the shuffles' latency.
    struct Totals {
      X values[N];
    } totals;
    static_for<N>([&](auto i) { totals.values[i] = sums[i].total; });
    const auto add = [](Totals a, const Totals& b) {
      static_for<N>([&](auto i) { a.values[i] = a.values[i] + b.values[i]; });
      return a;
    };
    totals = reduce_lanes(totals, add, grid.team_bits);
    static_for<N>([&](auto i) { sums[i].total = totals.values[i]; });
  }

  // Deals the sums of the team's warps out to the lanes of each warp. Two buffers take turns, so
  // one barrier does: a warp cannot be two exchanges ahead of another.
  template <int N, int Most, class X, class Reducers>
  __device__ __forceinline__ void gather_warps(const Grid& grid, Partial<X>* shared,
                                               Partial<X> (&sums)[Most], const Reducers& reducer) {
    const unsigned warps = blockDim.x / kWarp, own = threadIdx.x % kWarp >> grid.across_bits;
    Partial<X>* buffer = shared + (exchanges++ % 2 * warps * Most << grid.across_bits) + side(grid);
    const auto at = [&](unsigned warp, int i) {
      return buffer + ((i * warps + warp) << grid.across_bits);
    };
    if (own == 0) static_for<N>([&](auto i) { *at(threadIdx.x / kWarp, i) = sums[i]; });
    __syncthreads();
    const unsigned first = (row >> grid.across_bits) * grid.team_warps;
    static_for<N>(
        [&](auto i) { sums[i] = own < grid.team_warps ? *at(first + own, i) : Partial<X>{}; });
    OP_NO_UNROLL
    for (unsigned warp = own; (warp += kWarp >> grid.across_bits) < grid.team_warps;)
      static_for<N>([&](auto i) { sums[i] = reducer(i).joined(sums[i], *at(first + warp, i)); });
  }

  // Deals the sums of the row's blocks out to the threads of each block. A reader waits until a
  // word carries this exchange's number, so there is no fence. Two buffers take turns.
  template <int N, int Most, class X, class Reducers>
  __device__ __forceinline__ void gather_parts(const Grid& grid, Partial<X> (&sums)[Most],
                                               const Reducers& reducer) {
    constexpr int kWords = sizeof(Partial<X>) / 4;  // each travels in 8 bytes, with the stamp
    const unsigned stamp = ++letters;
    const auto letter = [&](unsigned from, int i)->volatile std::uint64_t* {
      const unsigned block = stamp % 2 * gridDim.x + crew * grid.parts.divisor + from;
      return grid.mailbox + (Index{block << grid.across_bits | side(grid)} * Most + i) * kWords;
    };
    static_for<N>([&](auto i) {
      unsigned words[kWords];
      std::memcpy(words, &sums[i], sizeof(words));
      OP_UNROLL
      for (int word = 0; word < kWords; ++word) {
        if (lane == 0) letter(part, i)[word] = std::uint64_t{stamp} << 32 | words[word];
      }
      sums[i] = {};
    });
    OP_NO_UNROLL
    for (unsigned from = lane; from < grid.parts.divisor; from += grid.lanes.divisor) {
      unsigned words[N][kWords];
      for (bool has_come = false; !has_come;) {
        has_come = true;
        OP_UNROLL
        for (int word = 0; word < N * kWords; ++word) {
          const std::uint64_t read = letter(from, 0)[word];
          words[word / kWords][word % kWords] = static_cast<unsigned>(read);
          has_come &= read >> 32 == stamp;
        }
        if (!has_come) __nanosleep(20);
      }
      static_for<N>([&](auto i) {
        Partial<X> other;
        std::memcpy(static_cast<void*>(&other), words[i], sizeof(other));
        sums[i] = reducer(i).joined(sums[i], other);
      });
    }
  }
};

}  // namespace opsmith::detail::rowwise
