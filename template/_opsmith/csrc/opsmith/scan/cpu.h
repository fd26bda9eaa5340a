// A scan's loops on the CPU. Each takes a step of 16 rows at once.
#pragma once

#include "opsmith/core/vectorise.h"
#include "opsmith/scan/sweep.h"
#include "opsmith/scan/tiles.h"

namespace opsmith::detail::scan {

// sweep.h says what a column does.
template <class K>
struct VectorColumn {
  Place places[K::kSlots + Extra::count];
  Index pitch;
  int first_lane;
  Span span;

  template <class Body>
  OP_FN void lanes(const Body& body) const {
    OP_LANES
    for (int lane = 0; lane < kLanes; ++lane) body(lane);
  }

  template <int T, class Lane, int N>
  OP_FN void get(int entry, int lane, Lane (&values)[N]) const {
    const Lane* from = address<T, Lane>(entry);
    K::template each<N>([&](int i) { values[i] = from[i * pitch + lane]; });
  }

  template <int T, class Lane, int N>
  OP_FN void put(int entry, int lane, const Lane (&values)[N]) const {
    Lane* to = address<T, Lane>(entry);
    K::template each<N>([&](int i) { to[i * pitch + lane] = values[i]; });
  }

  template <int T, int Floats, Writes W, bool Backwards, class Body>
  OP_FN void steps(int entry, int first, int count, const Body& body) const {
    for (int i = 0; i < count; ++i) {
      const int step = first + (Backwards ? count - 1 - i : i);
      lanes([&](int lane) {
        Entries<K> entries = read_entries<K>(*this, step, lane);
        typename K::Float floats[Floats];
        get<T>(entry, lane, floats);
        body(entries, floats);
        put<T>(entry, lane, floats);
        if constexpr (W == Writes::history)
          put<K::kHistory>(step % K::kInterval, lane, entries.history);
        if constexpr (W == Writes::results)
          for_results<K>([&](auto slot) { put<slot>(step, lane, at<slot>(entries)); });
      });
    }
  }

 private:
  template <int T, class Lane>
  OP_FN Lane* address(int entry) const {
    return reinterpret_cast<Lane*>(places[T].data + entry * places[T].entry_bytes) + first_lane;
  }
};

template <class K, Sweep S>
void sweep_tile(const Tile& tile, const void* params) {
  const auto body = [&] {
    // Copies, which no store to the tile can change.
    const auto own = *static_cast<const typename K::Params*>(params);
    VectorColumn<K> column{.pitch = tile.pitch, .span = tile.span};
    static_for<K::kSlots + Extra::count>([&](auto i) { column.places[i] = tile.places[i]; });
    for (column.first_lane = 0; column.first_lane < tile.lanes; column.first_lane += kLanes)
      Sweeps<K, VectorColumn<K>>{column, column.span, own}.template run<S>();
  };
  if constexpr (K::kCommon && K::kHasVectors) {
    vectorised_once(body);
  } else if constexpr (K::kCommon) {
    vectorised(body);
  } else {
    run_quickly_built(body);
  }
}

template <class Glue>
void launch_cpu(const Launch& launch, const typename Glue::Params& params, bool reverse) {
  with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
    using K = Kernel<Glue, Known::value, F>;
    Problem problem(launch, Glue::kOp, K::kScheme, reverse);
    Loop first = nullptr;
    if constexpr (K::kGradients && K::kSecondOrder) first = sweep_tile<K, Sweep::checkpoint>;
    run_tiles(problem, first, sweep_tile < K, K::kGradients ? Sweep::reverse : Sweep::advance >,
              &params);
  });
}

}  // namespace opsmith::detail::scan
