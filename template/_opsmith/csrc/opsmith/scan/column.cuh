// One GPU thread's row of a tile. sweep.h says what a column does.
#pragma once

#include "opsmith/core/occupancy.h"
#include "opsmith/core/reduce.cuh"
#include "opsmith/scan/move.cuh"
#include "opsmith/scan/sweep.h"

namespace opsmith::detail::scan {

// Sums each of N values over a warp, where N is a power of two, and calls take(i, sum) for each in
// one lane. In each round a lane hands half of its values to its partner, and adds the partner's
// other half to its own. So 16 values take 8 + 4 + 2 + 1 + 1 shuffles, and not 16 * 5.
template <int N, int Distance = kWarp / 2, class F, class Take>
__device__ __forceinline__ void sum_over_warp(F* values, const Take& take, int first = 0) {
  if constexpr (Distance == 0) {
    OP_UNROLL
    for (int i = 0; i < N; ++i) take(first + i, values[i]);
  } else if constexpr (N == 1) {
    const F sum = reduce_lanes(values[0], Plus{}, 2 * Distance - 1);
    if (threadIdx.x % (2 * Distance) == 0) take(first, sum);
  } else {
    const bool is_upper = threadIdx.x & Distance;
    OP_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      const F lower = values[i], upper = values[i + N / 2];
      values[i] = (is_upper ? upper : lower) + shuffle_xor(~0u, is_upper ? lower : upper, Distance);
    }
    sum_over_warp<N / 2, Distance / 2>(values, take, first + is_upper * (N / 2));
  }
}

// All threads of a warp that has a lane run this, since they may sum a gradient together.
template <class K>
struct ThreadColumn {
  using F = typename K::Float;

  const Route* routes;
  const Span& span;
  const bool has_row;

  template <class Body>
  __device__ __forceinline__ void lanes(const Body& body) const {
    if (has_row) body(0);
  }

  template <int T, class Lane, int N>
  __device__ __forceinline__ void get(int entry, int, Lane (&values)[N]) const {
    const auto all = *address<T, Lane, N>(entry);
    K::template each<N>([&](int i) { values[i] = all.values[i]; });
  }

  template <int T, class Lane, int N>
  __device__ __forceinline__ void put(int entry, int, const Lane (&values)[N]) const {
    if (!is_present<T>()) return;
    Piece<Lane, N> all;
    K::template each<N>([&](int i) { all.values[i] = values[i]; });
    *address<T, Lane, N>(entry) = all;
  }

  template <int T, int Floats, Writes W, bool Backwards, class Body>
  __device__ __forceinline__ void steps(int entry, int first, int count, const Body& body) const {
    F floats[Floats] = {};
    if (has_row) get<T>(entry, 0, floats);
    constexpr int kDirection = Backwards ? -1 : 1;
    int step = Backwards ? first + count - 1 : first;
    if constexpr (kBatch > 1) {
      OP_NO_UNROLL
      for (; count >= kBatch; count -= kBatch, step += kBatch * kDirection)
        take<kBatch, kDirection, W>(step, floats, body);
    }
    OP_NO_UNROLL
    for (; count > 0; --count, step += kDirection) take<1, kDirection, W>(step, floats, body);
    if (has_row) put<T>(entry, 0, floats);
  }

  // Sets the gradients that are summed over the steps to 0.
  __device__ __forceinline__ void start_period() const {
    for_results<K>([&](auto slot) {
      const F zeros[K::template Tensor<slot>::kSize] = {};
      if (has_row && routes[slot].pace == Pace::period) put<slot>(0, 0, zeros);
    });
  }

 private:
  // The compiler cannot move a load above a store to the same memory. So a small step loads for
  // several at once, and their latencies overlap.
  static constexpr int kBatch = !K::kCommon || K::kComponents > 1 ? 1 : K::kSlots <= 10 ? 4 : 2;

  template <class Lane, int N>
  struct alignas(N * sizeof(Lane) % kMostPackBytes == 0 ? kMostPackBytes : sizeof(Lane)) Piece {
    Lane values[N];
  };

  template <int T>
  __device__ __forceinline__ bool is_present() const {
    return routes[T].components > 0;
  }

  template <int T, class Lane, int N>
  __device__ __forceinline__ Piece<Lane, N>* address(int entry) const {
    const Route& route = routes[T];
    return in_tile<Piece<Lane, N>>(route.at + entry * route.entry_bytes +
                                   (threadIdx.x >> route.column_shift) * route.column_bytes);
  }

  template <int Count, int Direction, Writes W, class Body>
  __device__ __forceinline__ void take(int step, F* floats, const Body& body) const {
    Entries<K> batch[Count] = {};
    if (has_row) {
      static_for<Count>(
          [&](auto i) { batch[i] = read_entries<K>(*this, step + i * Direction, 0); });
      static_for<Count>([&](auto i) { body(batch[i], floats); });
      if constexpr (W == Writes::history) {
        static_for<Count>([&](auto i) {
          put<K::kHistory>((step + i * Direction) % K::kInterval, 0, batch[i].history);
        });
      }
    }
    if constexpr (W == Writes::results)
      for_results<K>([&](auto slot) { write<slot, Direction>(step, batch); });
  }

  template <int S, int Direction, int Count>
  __device__ __forceinline__ void write(int step, Entries<K> (&batch)[Count]) const {
    constexpr int N = K::template Tensor<S>::kSize;
    if constexpr (K::kGradients) {
      if (K::template Tensor<S>::kIsPerRow || routes[S].pace == Pace::period) {
        if (!has_row) return;
        F sums[N];
        get<S>(0, 0, sums);
        static_for<Count>(
            [&](auto i) { K::template each<N>([&](int n) { sums[n] += at<S>(batch[i])[n]; }); });
        return put<S>(0, 0, sums);
      }
      if (routes[S].is_shared) {
        constexpr int kPadded = std::bit_ceil(unsigned{N});
        F values[Count * kPadded] = {};
        static_for<Count>([&](auto i) {
          K::template each<N>([&](int n) { values[i * kPadded + n] = at<S>(batch[i])[n]; });
        });
        return sum_over_warp<Count * kPadded>(values, [&](int i, F sum) {
          if (i % kPadded < N)
            address<S, F, N>(step + i / kPadded * Direction)->values[i % kPadded] = sum;
        });
      }
    }
    if (has_row)
      static_for<Count>([&](auto i) { put<S>(step + i * Direction, 0, at<S>(batch[i])); });
  }
};

}  // namespace opsmith::detail::scan
