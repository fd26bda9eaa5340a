// The threads that hold one row, and how they join their sums. grid.h has the picture.
//
// Every thread ends with the same bits, since each join is symmetric and all follow one order.
#pragma once

#include <cstring>

#include "opsmith/core/occupancy.h"
#include "opsmith/core/reduce.cuh"
#include "opsmith/rowwise/cluster.cuh"
#include "opsmith/rowwise/grid.h"
#include "opsmith/rowwise/reduction.h"

namespace opsmith::detail::rowwise {

extern __shared__ __align__(32) char shared_memory[];

template <Access A>
struct TeamOf {
  static constexpr bool kMayCross = A != Access::packs, kMayCluster = A != Access::any;

  unsigned lane;  // this thread's number among its block's for its row
  unsigned row;   // that row's number in the block
  unsigned part, crew;
  unsigned exchanges = 0, letters = 0;  // so far, through shared memory and through the mailbox

  __device__ __forceinline__ explicit TeamOf(const Grid& grid) : crew(blockIdx.x) {
    unsigned stack = threadIdx.x >> across_bits(grid);
    lane = take_remainder(stack, grid.lanes);
    row = stack << across_bits(grid) | side(grid);
    part = take_remainder(crew, grid.parts);
    if (!kMayCluster || !grid.is_cluster) return;
    if (threadIdx.x < 2) Inbox(buffer(grid, threadIdx.x)).open();
    Inbox::wait_for_cluster();
  }

  static __device__ int across_bits(const Grid& grid) { return kMayCross ? grid.across_bits : 0; }

  // Which of the rows that lie side by side this thread has.
  static __device__ unsigned side(const Grid& grid) {
    return threadIdx.x & ((1u << across_bits(grid)) - 1);
  }

  __device__ bool is_first() const { return lane == 0 && part == 0; }

  // Makes each of a thread's N sums the whole row's. reducer(Slot<I>{}) says how to join sum I.
  // All threads of the crew call it. A thread has room for `Most` sums in each buffer.
  template <int N, int Most, class X, class Reducers>
  __device__ __forceinline__ void reduce(const Grid& grid, Partial<X> (&sums)[Most],
                                         const Reducers& reducer) {
    reduce_block<N>(grid, sums, reducer);
    if (__builtin_expect(!grid.mailbox, true)) return;
    gather_parts<N>(grid, sums, reducer);
    reduce_block<N>(grid, sums, reducer);
  }

  template <class X, class How>
  __device__ __noinline__ Partial<X> reduce_one(const Grid& grid, Partial<X> sum, How how) {
    Partial<X> sums[] = {sum};
    reduce<1>(grid, sums, [&](auto) { return how; });
    return sums[0];
  }

 private:
  // Two buffers take turns, so one barrier does: a warp cannot be two exchanges ahead of another.
  static __device__ char* buffer(const Grid& grid, unsigned exchange) {
    return shared_memory + exchange % 2 * (grid.exchange_bytes / 2);
  }

  template <int N, int Most, class X, class Reducers>
  __device__ __forceinline__ void reduce_block(const Grid& grid, Partial<X> (&sums)[Most],
                                               const Reducers& reducer) {
    reduce_squad<N>(grid.squad_mask, sums, reducer);
    if (grid.squads == 1) return;
    gather_squads<N>(grid, sums, reducer);
    reduce_squad<N>(grid.joining_mask, sums, reducer);
  }

  // The peak goes first, so that each lane rescales only once.
  template <int N, int Most, class X, class Reducers>
  static __device__ __forceinline__ void reduce_squad(unsigned bits, Partial<X> (&sums)[Most],
                                                      const Reducers& reducer) {
    if (kMayCross && bits == 0) return;
    static_for<N>([&](auto i) {
      const auto how = reducer(i);
      if constexpr (decltype(how)::kHasPeak) {
        auto peak = sums[i].peak;
        OP_UNROLL
        for (int distance = 16; distance > 0; distance /= 2)
          peak = how.higher(peak, __shfl_xor_sync(~0u, peak, distance & bits));
        sums[i] = {peak, how.rescaled(sums[i], peak)};
      }
    });
    // A step that is not needed is taken too, since it costs less than a branch.
    OP_UNROLL
    for (int distance = 16; distance > 0; distance /= 2)
      static_for<N>([&](auto i) { add_other_lane(sums[i].total, distance, bits); });
  }

  template <class X>
  static __device__ __forceinline__ void add_other_lane(X& total, int distance, unsigned bits) {
    if constexpr (std::is_same_v<X, Plain<float>>) {
      const float other = __shfl_xor_sync(~0u, total.raw, distance);
      asm("{.reg .pred p; setp.ne.u32 p, %2, 0; @p add.rn.f32 %0, %0, %1;}"
          : "+f"(total.raw)
          : "f"(other), "r"(distance & bits));
    } else {
      const X other = shuffle_xor(~0u, total, distance);
      if (distance & bits) total = total + other;
    }
  }

  // A plain sum has no use for its peak.
  template <class How, class X>
  static __device__ __forceinline__ void copy(const How&, Partial<X>& to, const Partial<X>& from) {
    if constexpr (How::kHasPeak) to.peak = from.peak;
    to.total = from.total;
  }

  // Deals the sums of the team's squads out to the lanes of each.
  template <int N, int Most, class X, class Reducers>
  __device__ __forceinline__ void gather_squads(const Grid& grid, Partial<X> (&sums)[Most],
                                                const Reducers& reducer) {
    char* memory = buffer(grid, exchanges);
    const auto of_squad = [&](unsigned squad) {
      return reinterpret_cast<Partial<X>*>(memory + kInboxBytes) +
             (squad << across_bits(grid) | side(grid)) * Most;
    };
    if (kMayCluster && __builtin_expect(grid.is_cluster, false)) {
      send_to_cluster<N>(grid, Inbox(memory), of_squad((part * blockDim.x + threadIdx.x) / kWarp),
                         sums, reducer);
    } else {
      if ((threadIdx.x & grid.squad_mask) == 0)
        static_for<N>([&](auto i) {
          copy(reducer(i), of_squad(threadIdx.x >> grid.squad_bits)[i], sums[i]);
        });
      __syncthreads();
    }
    ++exchanges;
    const unsigned first = (row >> across_bits(grid)) * grid.squads;
    unsigned own = (threadIdx.x & grid.joining_mask) >> across_bits(grid);
    static_for<N>([&](auto i) { sums[i] = {}; });
    if (own < grid.squads)
      static_for<N>([&](auto i) { copy(reducer(i), sums[i], of_squad(first + own)[i]); });
    OP_NO_UNROLL
    while ((own += (grid.squad_mask >> across_bits(grid)) + 1) < grid.squads) {
      static_for<N>([&](auto i) {
        Partial<X> other;
        copy(reducer(i), other, of_squad(first + own)[i]);
        sums[i] = reducer(i).joined(sums[i], other);
      });
    }
  }

  // Lane b of each warp sends the warp's sums to block b. Then all wait for their own block's.
  template <int N, class X, class Reducers>
  __device__ __forceinline__ void send_to_cluster(const Grid& grid, Inbox inbox,
                                                  Partial<X>* targets, const Partial<X>* sums,
                                                  const Reducers& reducer) {
    if constexpr (kMayCluster) {
      const unsigned block = threadIdx.x % kWarp;
      unsigned bytes = 0;
      const auto send = [&](float& target, float value) {
        if (block < grid.parts.divisor) inbox.send(block, &target, value);
        bytes += sizeof(value);
      };
      static_for<N>([&](auto i) {
        if (decltype(reducer(i))::kHasPeak) send(targets[i].peak, sums[i].peak);
        send(targets[i].total.raw, sums[i].total.raw);
      });
      inbox.receive(bytes * grid.squads, exchanges / 2);
    }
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
      return grid.mailbox + (Index{block << across_bits(grid) | side(grid)} * Most + i) * kWords;
    };
    const auto for_words = [&](const auto& body) {
      static_for<N>([&](auto i) {
        constexpr int kPeak = sizeof(typename X::Raw) / 4;
        OP_UNROLL
        for (int word = decltype(reducer(i))::kHasPeak ? 0 : kPeak; word < kWords; ++word)
          body(i, word);
      });
    };
    unsigned words[N][kWords];
    std::memcpy(words, sums, sizeof(words));
    for_words([&](int i, int word) {
      if (lane == 0) letter(part, i)[word] = std::uint64_t{stamp} << 32 | words[i][word];
    });
    static_for<N>([&](auto i) { sums[i] = {}; });
    OP_NO_UNROLL
    for (unsigned from = lane; from < grid.parts.divisor; from += grid.lanes.divisor) {
      for (bool has_come = false; !has_come;) {
        has_come = true;
        for_words([&](int i, int word) {
          const std::uint64_t read = letter(from, i)[word];
          words[i][word] = static_cast<unsigned>(read);
          has_come &= read >> 32 == stamp;
        });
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
