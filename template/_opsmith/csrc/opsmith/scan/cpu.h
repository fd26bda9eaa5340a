// A scan's loops on the CPU. Each takes one step of all the rows of a tile.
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
  int count;  // of lanes
  Span span;

  template <class Body>
  OP_FN void lanes(const Body& body) const {
    OP_LANES
    for (int i = 0; i < count; ++i) body(i);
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
  OP_FN void steps(int entry, int first, int steps, const Body& body) const {
    for (int i = 0; i < steps; ++i) {
      const int step = first + (Backwards ? steps - 1 - i : i);
      OP_LANES
      for (int lane = 0; lane < count / kLanes * kLanes; ++lane) {
        take<T, Floats, W>(entry, step, lane, body);
      }
    }
  }

 private:
  template <int T, int Floats, Writes W, class Body>
  OP_FN void take(int entry, int step, int lane, const Body& body) const {
    Entries<K> entries = read_entries<K>(*this, step, lane);
    typename K::Float floats[Floats];
    get<T>(entry, lane, floats);
    body(entries, floats);
    put<T>(entry, lane, floats);
    if constexpr (W == Writes::history)
      put<K::kHistory>(step % K::kInterval, lane, entries.history);
    if constexpr (W == Writes::results)
      for_results<K>([&](auto slot) { put<slot>(step, lane, at<slot>(entries)); });
  }

  template <int T, class Lane>
  OP_FN Lane* address(int entry) const {
    return reinterpret_cast<Lane*>(places[T].data + entry * places[T].entry_bytes);
  }
};

template <class K, Sweep S>
void sweep_tile(const Tile& tile, const void* params) {
  const auto body = [&] {
    // Copies, which no store to the tile can change.
    const auto own = *static_cast<const typename K::Params*>(params);
    VectorColumn<K> column{.pitch = tile.pitch, .count = tile.lanes, .span = tile.span};
    static_for<K::kSlots + Extra::count>([&](auto i) { column.places[i] = tile.places[i]; });
    Sweeps<K, VectorColumn<K>>{column, column.span, own}.template run<S>();
  };
  if constexpr (K::kCommon && K::kHasVectors) {
    vectorised_narrowly(body);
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
