// What one GPU thread of a rowwise op does. grid.h says how threads share the work.
#pragma once

#include "opsmith/rowwise/fragment.cuh"
#include "opsmith/rowwise/gradient_sums.cuh"
#include "opsmith/rowwise/kernel.h"

namespace opsmith::detail::rowwise {

template <int Slots>
struct Arguments {
  Grid grid;
  Track tracks[Slots];
  int summed;
  Index part_bytes;  // of each summed gradient, for one split
};

// A row, by its three coordinates.
struct Place {
  unsigned coordinates[3] = {};

  __device__ __forceinline__ Place(const Grid& grid, unsigned row) : coordinates{row} {
    if (grid.is_flat) return;
    coordinates[0] = take_remainder(row, grid.counts[0]);
    coordinates[1] = take_remainder(row, grid.counts[1]);
    coordinates[2] = row;
  }

  __device__ __forceinline__ char* in(const Grid& grid, const Track& track,
                                      Index position = 0) const {
    char* at = track.data + coordinates[0] * track.row_strides[0] + position * track.stride;
    if (!grid.is_flat)
      at += coordinates[1] * track.row_strides[1] + coordinates[2] * track.row_strides[2];
    return at;
  }
};

__device__ __forceinline__ void prefetch([[maybe_unused]] const char* address) {
#if defined(__CUDA_ARCH__)
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
#endif
}

template <class K>
class Thread {
 public:
  using F = typename K::Float;
  using Term = typename K::Term;
  using Params = typename K::Params;

  // Each element costs a register for each tensor. The rarer passes are kept small, to build fast.
  static constexpr int kLoads = K::count_elements(0, K::kReads);
  static constexpr int V = K::kCommon ? 4 : 1;
  static constexpr int kPacks = !K::kCommon ? 1 : kLoads <= 5 ? 4 : kLoads <= 10 ? 2 : 1;
  static constexpr int kAllSweeps = K::kSweeps + K::kHasLastSweep;

  __device__ __forceinline__ Thread(const Arguments<K::kSlots>& arguments, const Params& params,
                                    char* shared)
      : grid_(arguments.grid),
        tracks_(arguments.tracks),
        arguments_(arguments),
        params_(params),
        shared_(shared),
        team_(grid_),
        gradients_(grid_, shared, arguments.summed) {
    kernel_.present = grid_.present;
    kernel_.length = grid_.length;
  }

  __device__ __forceinline__ void run() {
    OP_NO_UNROLL
    for (unsigned task = team_.crew; task < grid_.tasks; task += grid_.crews) {
      unsigned group = task;
      const unsigned split = take_remainder(group, grid_.splits), base = group * grid_.group_rows;
      const unsigned start = split * grid_.rows_per_block,
                     step = grid_.splits.divisor * grid_.rows_per_block;
      if constexpr (K::kGradients) gradients_.clear(grid_, arguments_.summed);
      OP_NO_UNROLL
      for (unsigned first = start; first < grid_.group_rows; first += step) {
        // A thread past the last row repeats that one's per_row values, and writes nothing.
        const unsigned row = first + team_.row, last = grid_.group_rows - 1;
        const unsigned next = row + step <= last ? base + row + step : kNoRow;
        run_row(Place(grid_, base + (row < last ? row : last)), row <= last, first == start, next);
      }
      if constexpr (K::kGradients) store_gradients(Place(grid_, base), split);
    }
  }

 private:
  static constexpr unsigned kNoRow = ~0u;

  using Rows = typename K::template Rows<1>;
  using Sums = Partial<Term>[K::kMostSums];

  // The sweeps are a loop, and not unrolled, so that the long code of the loads stands once.
  __device__ __forceinline__ void run_row(Place place, bool exists, bool is_first, unsigned next) {
    Rows rows{};
    Sums sums;
    F saved[K::kSaved > 0 ? K::kSaved : 1];
    request_row(place, saved);
    int sweep = 0;
    Index chunk = 0;
    OP_NO_UNROLL
    do {
      hide(next), hide(team_.lane);
      for (unsigned& coordinate : place.coordinates) hide(coordinate);
      Span<V> span(grid_, team_, chunk);
      span.count = exists ? span.count : 0;
      if (sweep == 0 || grid_.chunks > 1) {
        load(place, span, is_first, [&] {
          if constexpr (!K::kCommon) return;
          if (chunk + 1 < grid_.chunks) return prefetch_elements(place, chunk + 1);
          if (sweep + 1 < kAllSweeps && grid_.chunks > 1) return;
          if (next != kNoRow) prefetch_row(Place(grid_, next));
        });
      }
      if (sweep == 0 && chunk == 0) {
        receive_row();
        kernel_.start(rows, 0, params_, [&](int i) -> F& { return saved[i]; });
        if constexpr (K::kSweeps == 0) end_sums(place, exists, rows, sums);
      }
      const bool ends_sweep = chunk + 1 == grid_.chunks;
      static_for<K::kSweeps>([&](auto known) {
        constexpr int S = decltype(known)::value;
        if (sweep != S) return;
        add<S>(rows, span, chunk == 0, sums);
        if (!ends_sweep) return;
        reduce<S>(rows, sums);
        if constexpr (S < K::kRounds)
          kernel_.template end_round<S>(rows, 0, params_, [&](int i) { return sums[i]; });
        if constexpr (S + 1 == K::kSweeps) end_sums(place, exists, rows, sums);
      });
      if constexpr (K::kHasLastSweep) {
        if (sweep == K::kSweeps) write(place, rows, span, chunk);
      }
      chunk = ends_sweep ? 0 : chunk + 1;
      sweep += ends_sweep;
    } while (sweep < kAllSweeps);
  }

  // Calls body(slot, track) for each tensor that is read and present, and has a value for each
  // element or else for each row.
  template <bool PerRow, class Body>
  __device__ __forceinline__ void for_reads(const Body& body) const {
    static_for<K::kReads>([&](auto slot) {
      constexpr int S = decltype(slot)::value;
      if constexpr (PerRow ? K::template kIsPerRow<S> : K::template kIsElement<S>) {
        if (tracks_[S].data) body(slot, tracks_[S]);
      }
    });
  }

  template <int S>
  __device__ __forceinline__ auto& fragment(Slot<S>) {
    return fragment_of<S>(fragments_);
  }

  __device__ __forceinline__ void request_row(const Place& place, F* saved) {
    for_reads<true>([&](auto slot, const Track& track) {
      fragment(slot).request(track, place.in(grid_, track), 1);
    });
    if constexpr (K::kPass == Pass::backward) {
      OP_UNROLL
      for (int i = 0; i < K::kSaved; ++i)
        saved[i] = *reinterpret_cast<const F*>(place.in(grid_, tracks_[K::kSavedSlot], i));
    }
  }

  __device__ __forceinline__ void receive_row() {
    for_reads<true>([&](auto slot, const Track& track) {
      fragment(slot).receive(track, 1);
      kernel_.template at<decltype(slot)::value>() = fragment(slot)[0];
    });
  }

  template <class Meanwhile>
  __device__ __forceinline__ void load(const Place& place, const Span<V>& span, bool is_first,
                                       const Meanwhile& meanwhile) {
    for_reads<false>([&](auto slot, const Track& track) {
      if (is_first || !track.is_steady)
        fragment(slot).request(track, place.in(grid_, track, span.first), span.count);
    });
    meanwhile();
    for_reads<false>([&](auto slot, const Track& track) {
      if (is_first || !track.is_steady) fragment(slot).receive(track, span.count);
    });
  }

  // What comes next is fetched into the L2 cache, so that memory stays busy while the block waits
  // at barriers. That takes no registers. Each thread asks for a sector or two of its block's.
  __device__ __forceinline__ void prefetch_elements(const Place& place, Index chunk) const {
    const unsigned each = grid_.packs * V;
    const unsigned own = grid_.across_bits
                             ? team_.lane + Team::side(grid_) % (kPacks * V) * grid_.lanes.divisor
                             : team_.lane * each;
    const Index position = (chunk * grid_.parts.divisor + team_.part) * grid_.piece + own;
    if (own >= grid_.piece || position >= grid_.length) return;
    for_reads<false>([&](auto, const Track& track) {
      if (track.is_steady) return;
      const char* at = place.in(grid_, track, position);
      prefetch(at);
      if (track.stride == 4 && position + 8 < grid_.length) prefetch(at + 32);
    });
  }

  __device__ __forceinline__ void prefetch_row(const Place& place) const {
    prefetch_elements(place, 0);
    if (team_.lane != 0) return;
    for_reads<true>([&](auto, const Track& track) { prefetch(place.in(grid_, track)); });
    if constexpr (K::kPass == Pass::backward && K::kSaved > 0)
      prefetch(place.in(grid_, tracks_[K::kSavedSlot]));
  }

  __device__ __forceinline__ K element(const Span<V>& span, int i) {
    K kernel = kernel_;
    kernel.position = i < span.count ? span.position(i) : 0;
    static_for<K::kReads>([&](auto slot) {
      constexpr int S = decltype(slot)::value;
      if constexpr (K::template kIsElement<S>) kernel.template at<S>() = fragment(slot)[i];
    });
    return kernel;
  }

  // With no fused multiply-add, a term has the same bits wherever it is computed.
  struct OwnTerm {
    template <class Which>
    __device__ F operator()(Which, F own) const {
      return own;
    }
  };

  template <int S>
  __device__ __forceinline__ void add(const Rows& rows, const Span<V>& span, bool is_first,
                                      Sums& sums) {
    constexpr int N = K::template kSums<S>;
    const auto how = [&](auto i) { return K::template reducer<S, decltype(i)::value>(rows, 0); };
    // A sum takes each term at once. The others keep theirs until the peak is known.
    Term terms[N][kPacks * V];
    static_for<N>([&](auto n) {
      if (is_first) sums[n] = {};
      OP_UNROLL
      for (Term& term : terms[n]) term = how(n).nothing();
    });
    OP_UNROLL
    for (int pack = 0; pack < kPacks; ++pack) {
      if (pack * V >= span.count) break;
      OP_UNROLL
      for (int i = pack * V; i < pack * V + V; ++i) {
        const auto take = [&](auto n, const Term& term) {
          if (i >= span.count) return;
          if constexpr (decltype(how(n))::kHasPeak) {
            terms[n][i] = term;
          } else {
            sums[n].total = sums[n].total + term;
          }
        };
        element(span, i).template terms<S>(rows, 0, params_, OwnTerm{}, take);
      }
    }
    static_for<N>([&](auto n) {
      if constexpr (decltype(how(n))::kHasPeak) {
        F peak = sums[n].peak;
        OP_UNROLL
        for (const Term& term : terms[n]) peak = how(n).higher(peak, detach(term).raw);
        Term total = 0;
        OP_UNROLL
        for (const Term& term : terms[n]) total = total + how(n).share(term, peak);
        sums[n] = {peak, how(n).rescaled(sums[n], peak) + total};
      }
    });
  }

  // The rarer passes take their sums one by one, through one function that is not inlined.
  template <int S>
  __device__ __forceinline__ void reduce(const Rows& rows, Sums& sums) {
    const auto how = [&](auto i) { return K::template reducer<S, decltype(i)::value>(rows, 0); };
    if constexpr (K::kCommon) {
      team_.template reduce<K::template kSums<S>>(grid_, shared_, sums, how);
    } else {
      Team team = team_;  // or this whole object would have to lie in memory
      static_for<K::template kSums<S>>(
          [&](auto i) { sums[i] = team.reduce_one(grid_, shared_, sums[i], how(i)); });
      team_ = team;
    }
  }

  static __device__ __forceinline__ void check([[maybe_unused]] const Failure& failure) {
    if (failure.has_failed) __assert_fail(failure.message, __FILE__, __LINE__, "a rowwise op");
  }

  __device__ __forceinline__ void end_sums(const Place& place, bool exists, Rows& rows,
                                           const Sums& sums) {
    F saved[K::kSaved > 0 ? K::kSaved : 1];
    const Failure failure = kernel_.end_sums(
        rows, 0, params_, [&](int i) { return sums[i]; }, [&](int i) -> F& { return saved[i]; });
    if (!exists || !team_.is_first()) return;
    check(failure);
    static_for<K::kWrites>([&](auto result) {
      constexpr int S = K::kReads + decltype(result)::value;
      const Track& track = tracks_[S];
      if constexpr (S == K::kSavedSlot) {
        OP_UNROLL
        for (int i = 0; i < K::kSaved; ++i)
          *reinterpret_cast<F*>(place.in(grid_, track, i)) = saved[i];
      } else if constexpr (K::template kIsPerRow<S>) {
        using Lane = typename K::template LaneOf<S>;
        if (track.data)
          Fragment<Lane, 1, 1>::store(track, place.in(grid_, track), {kernel_.template at<S>()}, 1);
      }
    });
  }

  __device__ __forceinline__ void write(const Place& place, const Rows& rows, const Span<V>& span,
                                        Index chunk) {
    OP_UNROLL
    for (int pack = 0; pack < kPacks; ++pack) {
      const int count = span.count - pack * V;
      if (count <= 0) break;
      K kernels[V];
      Failure failure;
      OP_UNROLL
      for (int i = 0; i < V; ++i) {
        kernels[i] = element(span, pack * V + i);
        const Failure own = kernels[i].write(rows, 0, params_, OwnTerm{});
        if (own.has_failed && i < count) failure = own;
      }
      check(failure);
      static_for<K::kWrites>([&](auto result) {
        constexpr int S = K::kReads + decltype(result)::value;
        if constexpr (K::template kIsElement<S>) {
          using Lane = typename K::template LaneOf<S>;
          const Track& track = tracks_[S];
          if (!track.data) return;
          Vector<Lane, V> values;
          OP_UNROLL
          for (int i = 0; i < V; ++i) values.values[i] = kernels[i].template at<S>();
          if constexpr (K::kGradients) {
            if (track.sum >= 0) return gradients_.add(grid_, track.sum, chunk, pack, values, count);
          }
          Fragment<Lane, V, kPacks>::store(
              track, place.in(grid_, track, span.first) + pack * track.pack_stride, values, count);
        }
      });
    }
  }

  __device__ __forceinline__ void store_gradients(const Place& place, unsigned split) const {
    if (arguments_.summed == 0) return;
    __syncthreads();
    OP_NO_UNROLL
    for (int slot = K::kReads; slot < K::kSlots; ++slot) {
      const Track& track = tracks_[slot];
      if (track.sum >= 0)
        gradients_.store(grid_, team_, track,
                         place.in(grid_, track) + split * arguments_.part_bytes);
    }
    __syncthreads();
  }

  const Grid& grid_;
  const Track* tracks_;
  const Arguments<K::kSlots>& arguments_;
  const Params& params_;
  char* shared_;
  Team team_;
  GradientSums<F, V> gradients_;
  K kernel_{};  // with the row's cells
  Fragments<K, V, kPacks> fragments_;
};

}  // namespace opsmith::detail::rowwise
