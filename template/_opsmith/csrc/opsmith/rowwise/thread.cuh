// What one GPU thread of a rowwise op does. grid.h says how threads share the work.
//
// Rows of 16-bit numbers leave about 40 instructions for each element and pass before arithmetic,
// and not memory, sets the time. So all that can be is done once for the thread, or for the row.
#pragma once

#include "opsmith/rowwise/gradient_sums.cuh"
#include "opsmith/rowwise/kernel.h"

namespace opsmith::detail::rowwise {

template <int Slots>
struct Arguments {
  Grid grid;
  Track tracks[Slots];
};

template <class K, Access A>
class Thread {
 public:
  using F = typename K::Float;
  using Term = typename K::Term;
  using Params = typename K::Params;

  // Each element costs a register for each tensor. The rarer passes are kept small, to build fast.
  static constexpr int kStores = K::count_elements(K::kReads, K::kSlots);
  static constexpr int kTensors = std::max(K::count_elements(0, K::kReads), kStores);
  static constexpr int kElements = !K::kCommon                          ? 1
                                   : A == Access::any || kTensors > 10  ? 4
                                   : kTensors > 5                       ? 8
                                   : kTensors > 1 || A != Access::packs ? 16
                                                                        : 32;
  // Left alone the compiler takes 128 registers, so that 512 threads fit a processor. Forward needs
  // about 48 beside its elements, and more threads hide more of the time that each waits.
  static constexpr int kHeld = (kTensors + std::max(K::most_peaks(), kStores - 1)) * kElements;
  static constexpr int kThreadsToFit = K::kPass != Pass::forward || A == Access::any ? kMostThreads
                                       : kHeld <= 32                                 ? 768
                                       : kHeld <= 48                                 ? 640
                                                                                     : kMostThreads;
  static constexpr int kAllSweeps = K::kSweeps + K::kHasLastSweep;
  // With no chunks, a row's sweeps are straight-line code.
  static constexpr bool kMayChunk = A == Access::any || kAllSweeps == 1;

  using Span = SpanOf<A, kElements>;
  using Gradients = GradientSums<F, Span, kMayChunk>;

  __device__ __forceinline__ Thread(const Arguments<K::kSlots>& arguments, const Params& params)
      : grid_(arguments.grid),
        tracks_(arguments.tracks),
        params_(params),
        team_(grid_),
        gradients_(grid_),
        start_(team_.part * grid_.piece + team_.lane * Span::kWidth),
        last_span_(Span::at_end(grid_, start_)) {
    kernel_.present = grid_.present;
    kernel_.length = grid_.length;
  }

  __device__ __forceinline__ void run() {
    OP_NO_UNROLL
    for (unsigned task = team_.crew; task < grid_.tasks; task += grid_.crews) {
      unsigned group = task;
      const unsigned split = take_remainder(group, grid_.splits), base = group * grid_.group_rows;
      const unsigned step = grid_.splits.divisor * grid_.rows_per_block;
      if constexpr (K::kGradients) gradients_.clear(grid_);
      Loads due = kOncePerTask;
      unsigned first = split * grid_.rows_per_block;
      // A thread past the last row repeats that one's values, and writes nothing.
      const auto place_of = [&](unsigned first) {
        return Place(grid_, base + ::min(first + team_.row, grid_.group_rows - 1));
      };
      Place place = place_of(first);
      OP_NO_UNROLL
      do {
        const Place next = place_of(first + step);
        const unsigned row = first + team_.row;
        run_row(place, row < grid_.group_rows, due, row + step < grid_.group_rows, next);
        place = next, due = kForEachRow;
      } while ((first += step) < grid_.group_rows);
      if constexpr (K::kGradients) store_gradients(Place(grid_, base), split);
    }
  }

 private:
  using Team = TeamOf<A>;
  using Position = typename Span::Position;
  using Rows = typename K::template Rows<1>;
  using Sums = Partial<Term>[K::kMostSums];

  __device__ __forceinline__ bool is_last(Position chunk) const {
    return !kMayChunk || chunk == Position(grid_.last_chunk);
  }

  __device__ __forceinline__ Span span_of(Position chunk) const {
    if (is_last(chunk)) return last_span_;
    return Span::whole(grid_, chunk * Position(grid_.chunk_length) + start_);
  }

  // Each turn of the loop loads one chunk, so that the long code of the loads stands once. A row of
  // one chunk goes through all its sweeps in the first turn.
  __device__ __forceinline__ void run_row(const Place& place, bool exists, Loads due, bool has_next,
                                          const Place& next) {
    Rows rows{};
    Sums sums;
    F saved[K::kSaved > 0 ? K::kSaved : 1];
    request_row(place, saved);
    const bool is_chunked = !is_last(0);
    int sweep = 0;
    Position chunk = 0;
    OP_NO_UNROLL
    do {
      Span span = span_of(chunk);
      span.count = exists ? span.count : 0;
      const bool ends_sweep = is_last(chunk);
      const bool ends_row = !is_chunked || (ends_sweep && sweep + 1 == kAllSweeps);
      for_reads<false>(due, [&](auto slot, const Track& track) {
        fragment(slot).request(grid_, track, place, span);
      });
      if (A != Access::any && (has_next || !ends_sweep))
        prefetch(ends_row ? next : place, ends_sweep ? 0 : chunk + 1);
      for_reads<false>(due, [&](auto slot, const Track& track) { fragment(slot).receive(track); });
      if (sweep == 0 && chunk == 0) {
        receive_row();
        kernel_.start(rows, 0, params_, [&](int i) -> F& { return saved[i]; });
        if constexpr (K::kSweeps == 0) end_sums(place, exists, rows, sums);
      }
      static_for<K::kSweeps>([&](auto known) {
        constexpr int S = decltype(known)::value;
        if (kAllSweeps > 1 && is_chunked && sweep != S) return;
        add<S>(rows, span, chunk == 0, sums);
        if (!ends_sweep) return;
        reduce<S>(rows, sums);
        if constexpr (S < K::kRounds)
          kernel_.template end_round<S>(rows, 0, params_, [&](int i) { return sums[i]; });
        if constexpr (S + 1 == K::kSweeps) end_sums(place, exists, rows, sums);
      });
      if constexpr (K::kHasLastSweep) {
        if (kAllSweeps == 1 || !is_chunked || sweep == K::kSweeps) write(place, rows, span, chunk);
      }
      chunk = ends_sweep ? 0 : chunk + 1;
      sweep += ends_sweep;
    } while (is_chunked && sweep < kAllSweeps);
  }

  // Calls body(slot, track) for each tensor that is read and has a value for each element, or else
  // for each row, if it is loaded at least so often.
  template <bool PerRow, class Body>
  __device__ __forceinline__ void for_reads(Loads due, const Body& body) const {
    static_for<K::kReads>([&](auto slot) {
      constexpr int S = decltype(slot)::value;
      if constexpr (PerRow ? K::template kIsPerRow<S> : K::template kIsElement<S>) {
        if (tracks_[S].loads >= due) body(slot, tracks_[S]);
      }
    });
  }

  template <int S>
  __device__ __forceinline__ auto& fragment(Slot<S>) {
    return fragment_of<S>(fragments_);
  }

  __device__ __forceinline__ F* saved_number(const Place& place, int i) const {
    const Track& track = tracks_[K::kSavedSlot];
    F* first = Cursor<Single<Span>>(grid_, track, place, 0).template in<F>(track);
    return i == 0 ? first : advanced(first, i * Position(track.stride));
  }

  __device__ __forceinline__ void request_row(const Place& place, F* saved) {
    for_reads<true>(kOncePerTask, [&](auto slot, const Track& track) {
      fragment(slot).request(grid_, track, place, {0, 1});
    });
    if constexpr (K::kPass == Pass::backward) {
      OP_UNROLL
      for (int i = 0; i < K::kSaved; ++i) saved[i] = *saved_number(place, i);
    }
  }

  __device__ __forceinline__ void receive_row() {
    for_reads<true>(kOncePerTask, [&](auto slot, const Track& track) {
      fragment(slot).receive(track);
      kernel_.template at<decltype(slot)::value>() = fragment(slot)[0];
    });
  }

  // The next chunk is fetched into the L2 cache, so that memory stays busy while the block works or
  // waits at barriers. That takes no registers. Each thread asks for one place in it.
  __device__ __forceinline__ void prefetch(const Place& place, Position chunk) {
    if (!grid_.prefetches) return;
    const unsigned own = Team::across_bits(grid_)
                             ? team_.lane + Team::side(grid_) % kElements * grid_.lanes.divisor
                             : team_.lane * grid_.elements;
    const Position position = chunk * Position(grid_.chunk_length) + team_.part * grid_.piece + own;
    if (position >= Position(grid_.length)) return;
    for_reads<false>(kForEachRow, [&](auto slot, const Track& track) {
      fragment(slot).prefetch(grid_, track, place, position);
    });
    // Unlike loads, a warp's prefetches of one address are not merged.
    if (team_.lane != 0 || chunk != 0) return;
    for_reads<true>(kForEachRow, [&](auto slot, const Track& track) {
      fragment(slot).prefetch(grid_, track, place, 0);
    });
    if constexpr (K::kPass == Pass::backward && K::kSaved > 0)
      Fragment<F, Single<Span>>::prefetch(grid_, tracks_[K::kSavedSlot], place, 0);
  }

  __device__ __forceinline__ K element(const Span& span, int i) {
    K kernel = kernel_;
    kernel.position = span.position(grid_, i);
    static_for<K::kReads>([&](auto slot) {
      constexpr int S = decltype(slot)::value;
      if constexpr (K::template kIsElement<S>) kernel.template at<S>() = fragment(slot)[i];
    });
    return kernel;
  }

  // Nothing is fused, so a term has the same bits wherever it is computed.
  struct OwnTerm {
    template <class Which>
    __device__ F operator()(Which, F own) const {
      return own;
    }
  };

  template <int S>
  __device__ __forceinline__ void add(const Rows& rows, const Span& span, bool is_first,
                                      Sums& sums) {
    constexpr int N = K::template kSums<S>;
    const auto how = [&](auto i) { return K::template reducer<S, decltype(i)::value>(rows, 0); };
    // A sum takes each term at once. The others keep theirs until the peak is known.
    Term terms[N][kElements];
    F peaks[N];
    static_for<N>([&](auto n) {
      if (is_first) sums[n] = {};
      peaks[n] = sums[n].peak;
    });
    Span::for_each(grid_, [&](int i) {
      const auto take = [&](auto n, const Term& term) {
        if constexpr (decltype(how(n))::kHasPeak) {
          terms[n][i] = span.has(i) ? term : how(n).nothing();
          peaks[n] = how(n).higher(peaks[n], detach(terms[n][i]).raw);
        } else {
          sums[n].total = span.has(i) ? sums[n].total + term : sums[n].total;
        }
      };
      element(span, i).template terms<S>(rows, 0, params_, OwnTerm{}, take);
    });
    static_for<N>([&](auto n) {
      if constexpr (decltype(how(n))::kHasPeak) {
        Term total = 0;
        Span::for_each(grid_, [&](int i) { total = total + how(n).share(terms[n][i], peaks[n]); });
        if (!is_first) total = total + how(n).rescaled(sums[n], peaks[n]);
        sums[n] = {peaks[n], total};
      }
    });
  }

  // The small kernel takes its sums one by one, through one function that is not inlined.
  template <int S>
  __device__ __forceinline__ void reduce(const Rows& rows, Sums& sums) {
    const auto how = [&](auto i) { return K::template reducer<S, decltype(i)::value>(rows, 0); };
    if constexpr (A != Access::any) {
      team_.template reduce<K::template kSums<S>>(grid_, sums, how);
    } else {
      Team team = team_;  // or this whole object would have to lie in memory
      static_for<K::template kSums<S>>(
          [&](auto i) { sums[i] = team.reduce_one(grid_, sums[i], how(i)); });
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
      if constexpr (S == K::kSavedSlot) {
        OP_UNROLL
        for (int i = 0; i < K::kSaved; ++i) *saved_number(place, i) = saved[i];
      } else if constexpr (K::template kIsPerRow<S>) {
        Fragment<typename K::template LaneOf<S>, Single<Span>> value;
        value.set(0, kernel_.template at<S>());
        if (tracks_[S].loads) value.store(grid_, tracks_[S], place, {0, 1});
      }
    });
  }

  // Calls body(slot, track) for each tensor that is written and has a value for each element.
  template <class Body>
  __device__ __forceinline__ void for_writes(const Body& body) const {
    static_for<K::kWrites>([&](auto result) {
      constexpr int S = K::kReads + decltype(result)::value;
      if constexpr (K::template kIsElement<S>) body(Slot<S>{}, tracks_[S]);
    });
  }

  __device__ __forceinline__ void write(const Place& place, const Rows& rows, const Span& span,
                                        Position chunk) {
    Fragments<K, Span, K::kReads, K::kSlots> results;
    Failure failure;
    Span::for_each(grid_, [&](int i) {
      K kernel = element(span, i);
      const Failure own = kernel.write(rows, 0, params_, OwnTerm{});
      if (own.has_failed && span.has(i)) failure = own;
      for_writes([&](auto slot, const Track&) {
        constexpr int S = decltype(slot)::value;
        fragment_of<S>(results).set(i, kernel.template at<S>());
      });
    });
    check(failure);
    for_writes([&](auto slot, const Track& track) {
      const auto& result = fragment_of<decltype(slot)::value>(results);
      if constexpr (K::kGradients) {
        if (track.sum >= 0 && span.count > 0) gradients_.add(grid_, track.sum, chunk, result);
        if (track.sum >= 0) return;
      }
      if (track.loads) result.store(grid_, track, place, span);
    });
  }

  __device__ __forceinline__ void store_gradients(const Place& place, unsigned split) const {
    if (grid_.summed == 0) return;
    __syncthreads();
    OP_NO_UNROLL
    for (int slot = K::kReads; slot < K::kSlots; ++slot) {
      const Track& track = tracks_[slot];
      if (track.sum < 0) continue;
      const Cursor<SpanOf<Access::any, 1>> cursor(grid_, track, place, 0);
      F* part = cursor.template in<F>(track) + split * grid_.part_numel;
      Position chunk = 0;
      OP_NO_UNROLL
      do {
        const Span span = span_of(chunk);
        gradients_.join(grid_, team_, track.sum, chunk, span, [&](unsigned first, auto totals) {
          F* target = part + span.position(grid_, first) * track.stride;
          const Index step = Span::kWidth > 1 ? track.stride : cursor.step;
          OP_UNROLL
          for (int i = 0; i < sizeof(totals) / sizeof(F); ++i, target += step) {
            if (first + i < span.count) *target = totals.values[i];
          }
        });
      } while (!is_last(chunk++));
    }
    __syncthreads();
  }

  const Grid& grid_;
  const Track* tracks_;
  const Params& params_;
  Team team_;
  Gradients gradients_;
  const unsigned start_;  // of its elements, in each chunk
  const Span last_span_;
  K kernel_{};  // with the row's cells
  Fragments<K, Span, 0, K::kReads> fragments_{};
};

}  // namespace opsmith::detail::rowwise
