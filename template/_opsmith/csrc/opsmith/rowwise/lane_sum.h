// One sum of a CPU strip, of which each lane has a part. None of this depends on the op, so it is
// compiled once for each type of number and set of kinds.
#pragma once

#include <algorithm>

#include "opsmith/core/vectorise.h"
#include "opsmith/rowwise/reduction.h"
#include "opsmith/rowwise/strips.h"

namespace opsmith::detail::rowwise {

// Each instruction set is compiled apart, so only float32's forward and backward get them all.
template <bool IsCommon, class Body>
void run_lanes(const Body& body) {
  if constexpr (IsCommon) {
    with_vectors(body);
  } else {
    run_quickly_built([&] { body(Slot<kLanes>{}); });
  }
}

// Calls body(step, lane), on one vector's lanes at a time. With the steps inside, what is the same
// for a whole row is computed once, and a sum stays in a register.
template <int Width, class Body>
OP_FN void for_steps(Slot<Width>, int from, int to, const Body& body) {
  _Pragma("GCC unroll 1") for (int first = 0; first < kLanes; first += Width) {
    for (int step = from; step < to; ++step) {
      OP_LANES
      for (int lane = 0; lane < Width; ++lane) body(step, first + lane);
    }
  }
}

template <class X>
struct alignas(64) LaneSum {
  using F = typename X::Raw;
  static constexpr bool kIsCommon = std::is_same_v<X, Plain<float>>;

  F peaks[kLanes];
  X totals[kLanes];

  OP_FN Partial<X> operator[](int lane) const { return {peaks[lane], totals[lane]}; }
  OP_FN void set(int lane, const Partial<X>& part) {
    peaks[lane] = part.peak;
    totals[lane] = part.total;
  }

  // `kinds` has each lane's, and is read only if `Kinds` has several.
  template <int Kinds>
  __attribute__((noinline)) void add(const std::int32_t* kinds, const X (*terms)[kLanes], int steps,
                                     bool is_first) {
    run_lanes<kIsCommon>([=, this](auto width) {
      using How = Reducer<Kinds, X>;
      F own_peaks[kLanes];
      X own_totals[kLanes];
      OP_LANES
      for (int lane = 0; lane < kLanes; ++lane) own_peaks[lane] = Partial<X>::kLowest;
      if (How::kHasPeak && !is_first) std::copy_n(peaks, kLanes, own_peaks);
      for_steps(width, 0, How::kHasPeak ? steps : 0, [&](int step, int lane) {
        own_peaks[lane] = How::higher(own_peaks[lane], detach(terms[step][lane]).raw);
      });
      for_steps(width, 0, steps, [&](int step, int lane) {
        own_totals[lane] += How{kinds[lane]}.share(terms[step][lane], own_peaks[lane]);
      });
      if (!is_first) {
        OP_LANES
        for (int lane = 0; lane < kLanes; ++lane)
          own_totals[lane] += How{kinds[lane]}.rescaled((*this)[lane], own_peaks[lane]);
      }
      OP_LANES
      for (int lane = 0; lane < kLanes; ++lane) set(lane, {own_peaks[lane], own_totals[lane]});
    });
  }

  template <int Kinds>
  __attribute__((noinline)) void join(const std::int32_t* kinds, const LaneSum& other) {
    run_quickly_built([&] {
      for (int lane = 0; lane < kLanes; ++lane)
        set(lane, Reducer<Kinds, X>{kinds[lane]}.joined((*this)[lane], other[lane]));
    });
  }

  // Gives every lane the sum of all.
  template <int Kinds>
  __attribute__((noinline)) void join_lanes(std::int32_t kind) {
    run_lanes<kIsCommon>([=, this](auto) {
      const Reducer<Kinds, X> how{kind};
      if constexpr (Reducer<Kinds, X>::kHasPeak) {
        const F peak = fold_lanes(peaks, [&](F a, F b) { return how.higher(a, b); });
        OP_LANES
        for (int lane = 0; lane < kLanes; ++lane)
          set(lane, {peak, how.rescaled((*this)[lane], peak)});
      }
      const X total = fold_lanes(totals, [](const X& a, const X& b) { return a + b; });
      OP_LANES
      for (int lane = 0; lane < kLanes; ++lane) totals[lane] = total;
    });
  }
};

}  // namespace opsmith::detail::rowwise
