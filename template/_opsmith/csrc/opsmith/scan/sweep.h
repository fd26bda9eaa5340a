// What each sweep over the steps does with one tile of them, on either device.
//
// A tile holds some steps of some rows, in the compute type. A device's `Column` is its access to
// the rows that run together, all of them on the CPU and one in a GPU thread:
//
//   lanes(body)                calls body(lane) for each of those rows
//   get<T>(entry, lane, to)    reads an entry of track T, and put<T> writes one
//   steps<T, Floats, Writes, Backwards>(entry, first, count, body)
//                              calls body(entries, floats) for each row and step. `floats` are that
//                              entry of track T, which is carried from each step to the next
#pragma once

#include "opsmith/scan/row.h"

namespace opsmith::detail::scan {

// What steps() stores of each step's entries.
enum class Writes { nothing, history, results };

// Calls body(Slot<S>{}) for each slot that a step writes.
template <class K, class Body>
OP_FN void for_results(const Body& body) {
  static_for<K::kWrites>([&](auto i) {
    if constexpr (K::template Tensor<K::kReads + i>::kIsOfStep) body(Slot<K::kReads + i>{});
  });
}

// A step's entry of every tensor that the pass reads. The compiler drops those that are not used.
template <class K, class Column>
OP_FN Entries<K> read_entries(const Column& column, int step, int lane) {
  Entries<K> entries;
  const Span& span = column.span;
  entries.present = span.present;
  entries.position = span.reverse ? span.length - 1 - span.first - step : span.first + step;
  entries.length = span.length;
  static_for<K::kReads>([&](auto slot) {
    using Tensor = typename K::template Tensor<slot>;
    if constexpr (Tensor::kIsOfStep || Tensor::kIsEnd)
      column.template get<slot>(step, lane, at<slot>(entries));
  });
  if constexpr (K::kGradients)
    column.template get<K::kHistory>(step % K::kInterval, lane, entries.history);
  return entries;
}

template <class K, class Column>
struct Sweeps {
  using F = typename K::Float;
  using Value = typename K::Value;
  using Params = typename K::Params;
  static constexpr int kSize = K::kStateSize, kInterval = K::kInterval;

  const Column& column;
  const Span& span;
  const Params& params;

  template <Sweep S>
  OP_FN void run() const {
    if constexpr (S == Sweep::advance) advance<Carry::tangents>();
    if constexpr (S == Sweep::checkpoint) advance<Carry::values>();
    if constexpr (S == Sweep::reverse) reverse();
    if constexpr (S == Sweep::summarise) summarise();
  }

 private:
  template <Carry C>
  static constexpr int kStateFloats = kSize * Row<K>::template kEach<C>;
  static constexpr int kSummaryFloats = kSize * Row<K>::kSummary;

  // Calls body(row, floats, lane) for each row, with entry 0 of a track.
  template <int Track, int Floats, class Body>
  OP_FN void update(const Body& body) const {
    column.lanes([&](int lane) {
      Entries<K> entries = read_entries<K>(column, 0, lane);
      F floats[Floats];
      column.template get<Track>(0, lane, floats);
      body(Row<K>{entries, params}, floats, lane);
      column.template put<Track>(0, lane, floats);
    });
  }

  template <Carry C, int Track>
  OP_FN void start() const {
    update<Track, kStateFloats<C>>(
        [](Row<K> row, F* states, int) { row.template start<C>(states); });
  }

  OP_FN int steps_from(int first) const {
    return span.steps - first < kInterval ? span.steps - first : kInterval;
  }

  // Takes the steps of one chunk, from the states in an entry of a track.
  template <Carry C, int Track, Writes W>
  OP_FN void take_steps(int entry, int first) const {
    column.template steps<Track, kStateFloats<C>, W, false>(
        entry, first, steps_from(first), [&](Entries<K>& entries, F* states) {
          if constexpr (W == Writes::history)
            K::template each<kStateFloats<C>>([&](int i) { entries.history[i] = states[i]; });
          Row<K>{entries, params}.template advance<C>(states);
        });
  }

  // Writes the results that belong to no step: the final states, or the initial ones' gradients.
  OP_FN void put_ends(Entries<K>& entries, int lane) const {
    static_for<K::kWrites>([&](auto i) {
      constexpr int slot = K::kReads + i;
      if constexpr (K::template Tensor<slot>::kIsEnd)
        column.template put<slot>(0, lane, at<slot>(entries));
    });
  }

  template <Carry C>
  OP_FN void advance() const {
    constexpr bool kHasResults = C == Carry::tangents;
    if (span.opens) start<C, K::kCarried>();
    for (int first = 0; first < span.steps; first += kInterval) {
      if constexpr (!Numbers<K, C>::kHasTangent) {
        column.lanes([&](int lane) {
          F states[kStateFloats<C>];
          column.template get<K::kCarried>(0, lane, states);
          column.template put<K::kCheckpoints>(first / kInterval, lane, states);
        });
      }
      take_steps<C, K::kCarried, kHasResults ? Writes::results : Writes::nothing>(0, first);
    }
    if constexpr (kHasResults) {
      if (!span.closes) return;
      update<K::kCarried, kStateFloats<C>>([&](Row<K> row, F* states, int lane) {
        row.finish(states);
        put_ends(row.entries, lane);
      });
    }
  }

  // Backward carries the gradients of the states. It takes the chunks last first. For each, it
  // computes the states again from the chunk's checkpoint, and then goes back through them.
  OP_FN void reverse() const {
    constexpr int kGradientFloats = kStateFloats<Carry::values>;
    if (span.opens) {
      update<K::kCarried, kGradientFloats>(
          [](Row<K> row, F* gradients, int) { row.take_final_gradients(gradients); });
    }
    if (span.first == 0) start<Carry::values, K::kCheckpoints>();
    for (int chunk = (span.steps + kInterval - 1) / kInterval - 1; chunk >= 0; --chunk) {
      const int first = chunk * kInterval;
      take_steps<Carry::values, K::kCheckpoints, Writes::history>(chunk, first);
      column.template steps<K::kCarried, kGradientFloats, Writes::results, true>(
          0, first, steps_from(first),
          [&](Entries<K>& entries, F* gradients) { Row<K>{entries, params}.step_back(gradients); });
    }
    if (!span.closes) return;
    update<K::kCarried, kGradientFloats>([&](Row<K> row, F* gradients, int lane) {
      row.give_initial_gradients(gradients);
      put_ends(row.entries, lane);
    });
  }

  OP_FN void summarise() const {
    if (span.is_first) {
      update<K::kCarried, kSummaryFloats>([&](Row<K> row, F* summary, int lane) {
        F states[kSize] = {};
        if constexpr (K::kGradients) {
          column.template get<K::kCheckpoints>(0, lane, states);
        } else if (span.opens) {
          row.template start<Carry::values>(states);
        }
        row.start_summary(summary, states);
      });
    }
    column.template steps<K::kCarried, kSummaryFloats, Writes::nothing, false>(
        0, 0, span.steps,
        [&](Entries<K>& entries, F* summary) { Row<K>{entries, params}.summarise(summary); });
    if (K::kGradients && span.closes) {
      update<K::kCarried, kSummaryFloats>(
          [](Row<K> row, F* summary, int) { row.finish_summary(summary); });
    }
  }
};

}  // namespace opsmith::detail::scan
