// One step of one row in each pass, and what comes before the first and after the last.
//
// Without vectors, a step is one run of the user's function. With them it is one for the numbers
// and one for each component. Before those, each sum takes a run for each component, in the order
// of the calls, so that a later term may use an earlier result. The compiler shares what the runs
// repeat, with the help of operands.h.
//
// Going back, each sum's result r counts as one more input. Its gradient comes first, last sum
// first, from the outputs, the new states and the later sums. Each term then counts as an output,
// whose gradient is that of its r.
#pragma once

#include "opsmith/scan/kernel.h"

namespace opsmith::detail::scan {

// States, or their gradients, are passed as floats: see carried.h.
template <class K>
struct Row {
  using F = typename K::Float;
  using Value = typename K::Value;
  static constexpr int kSize = K::kStateSize, kSums = K::kSums;
  template <Carry C>
  static constexpr int kEach = kFloats<typename Numbers<K, C>::Real>;
  static constexpr int kSummary = summary_floats(K::kStates);

  Entries<K>& entries;
  const typename K::Params& params;
  mutable SharedOperands<Value> before_sums{};  // those that no unknown sum comes before

  template <Carry C>
  OP_FN void start(F* states) const {
    for_parts<C>([&](auto& run) {
      run.start();
      run.for_own_states(
          [&](auto, auto& state, int place) { encode(state, states + place * kEach<C>); });
    });
  }

  template <Carry C>
  OP_FN void advance(F* states) const {
    F before[kSize * kEach<C>];
    K::template each<kSize * kEach<C>>([&](int i) { before[i] = states[i]; });
    const auto prepare = [&](auto& run) {
      run.for_states(
          [&](auto, auto& state, int place) { decode(state, before + place * kEach<C>); });
    };
    const auto sums = find_sums<C>(prepare);
    for_parts<C>([&](auto& run) {
      prepare(run);
      take_step(run, sums);
      run.for_own_states(
          [&](auto, auto& state, int place) { encode(state, states + place * kEach<C>); });
    });
  }

  OP_FN void finish(const F* states) const {
    for_parts<Carry::tangents>([&](auto& run) {
      run.for_own_states([&](auto, auto& state, int place) {
        decode(state, states + place * kEach<Carry::tangents>);
      });
      run.finish();
    });
  }

  OP_FN void take_final_gradients(F* gradients) const {
    collect(gradients, [&](auto& run) {
      seed_states(run);
      run.finish();
    });
  }

  // Takes the gradients of the states after a step to those before it, which are in the history.
  OP_FN void step_back(F* gradients) const {
    const auto prepare = [](auto& run) {
      run.for_states([&](auto, auto& state, int place) {
        Value value;
        decode(value, run.entries.history + place * kFloats<Value>);
        state = value;
      });
    };
    const auto pull = puller(gradients);
    const auto sums = find_sums<Carry::values>(prepare);
    const auto of_sums = find_gradients_of_sums(sums, prepare, pull);
    collect(gradients, [&](auto& run) {
      prepare(run);
      seed_states(run);
      take_step(run, sums);
      pull(run);
      pull_back_terms(run, of_sums);
    });
  }

  OP_FN void give_initial_gradients(F* gradients) const {
    const auto pull = puller(gradients);
    collect(gradients, [&](auto& run) {
      run.start();
      pull(run);
    });
  }

  // A summary says what some steps do to the states, or to their gradients: see carry.cu. Its
  // states are all numbers or all vectors, and no sum reaches them.
  OP_FN void start_summary(F* summary, const F* states) const {
    for_parts<Carry::factors>([&](auto& run) {
      seed_states(run);
      run.for_own_states([&](auto, auto& state, int place) {
        state.value = states[place];
        encode(Slope<Value>{}, summary + place * kSummary + 1);
      });
      encode_factors(run, summary);
    });
  }

  OP_FN void summarise(F* summary) const {
    F before[kSize * kSummary];
    K::template each<kSize * kSummary>([&](int i) { before[i] = summary[i]; });
    const auto prepare = [&](auto& run) {
      run.for_states([&](auto, auto& state, int place) { state = before[place * kSummary]; });
    };
    const auto sums = find_sums<Carry::values>(prepare);
    const auto of_sums = find_gradients_of_sums(sums, prepare, [](auto&) {});
    for_parts<Carry::factors>([&](auto& run) {
      decode_factors(run, before);
      take_step(run, sums);
      pull_back_terms(run, of_sums);
      encode_factors(run, summary);
      add_to_summary(run, summary);
    });
  }

  OP_FN void finish_summary(F* summary) const {
    for_parts<Carry::factors>([&](auto& run) {
      decode_factors(run, summary);
      run.finish();
      add_to_summary(run, summary);
    });
  }

 private:
  static constexpr bool kShares = kGpu && K::kCommon && K::kHasVectors;
  using Gradients = Several<Slope<Value>, K::kWrites + K::kStates>;
  template <class T>
  using OfSums = Several<T, kSums + 1>;

  // Calls body(run) with a new run for the numbers, and with one for each component of the vectors.
  template <Carry C, class Body>
  OP_FN void for_parts(const Body& body) const {
    for_runs<C, Part::numbers, Part::vectors>(body, body);
  }

  // The first run notes the operands that the others share.
  template <Carry C, Part First, Part Rest, class FirstBody, class Body>
  OP_FN void for_runs(const FirstBody& first_body, const Body& body) const {
    Run<K, C, First> first(entries, 0);
    SharedOperands<typename Numbers<K, C>::Real> shared;
    if constexpr (kShares) {
      static_for<SharedOperands<Value>::kMost>(
          [&](auto i) { shared.numbers[i] = before_sums.numbers[i]; });
      shared.known_values = before_sums.known_values;
      first.trace.shared = &shared;
    }
    first_body(first);
    if constexpr (K::kHasVectors) {
      K::template each<K::kComponents>([&](int i) {
        Run<K, C, Rest> run(entries, i);
        auto own = shared;
        own.met = 0, own.is_noted = true;
        if constexpr (kShares) run.trace.shared = &own;
        body(run);
      });
    }
  }

  template <class Ran, class T>
  OP_FN void take_step(Ran& run, const OfSums<T>& sums) const {
    static_for<kSums>([&](auto k) { run.trace.results[k] = sums[k]; });
    run.step(params);
  }

  // `prepare` gives a run its states.
  template <Carry C, class Prepare>
  OP_FN auto find_sums(const Prepare& prepare) const {
    using Real = typename Numbers<K, C>::Real;
    OfSums<Real> sums;
    static_for<kSums>([&](auto k) { sums[k] = 1; });  // until it is known
    static_for<kSums>([&](auto k) {
      Real total = -0.0;
      const auto note = [&](auto& run) {
        if constexpr (kShares) {
          prepare(run);
          take_step(run, sums);
          before_sums = *run.trace.shared;
          before_sums.known_values =
              run.trace.count > k ? run.trace.operands_before[k] : before_sums.met;
        }
      };
      for_runs<C, Part::none, Part::none>(note, [&](auto& run) {
        prepare(run);
        take_step(run, sums);
        total += run.trace.terms[k];
      });
      sums[k] = total;
    });
    return sums;
  }

  // `pull` adds what a run's new states contribute.
  template <class Prepare, class Pull>
  OP_FN auto find_gradients_of_sums(const OfSums<Value>& sums, const Prepare& prepare,
                                    const Pull& pull) const {
    OfSums<Slope<Value>> gradients;
    static_for<K::kGradients ? kSums : 0>([&](auto from_last) {
      constexpr int k = kSums - 1 - from_last;
      OfSums<Dual<Value, 1>> seeded;
      static_for<kSums>([&](auto i) { seeded[i] = sums[i]; });
      seeded[k].tangents[0] = 1;
      Slope<Value> total;
      for_parts<Carry::sum>([&](auto& run) {
        prepare(run);
        take_step(run, seeded);
        pull(run);
        pull_back_terms(run, gradients);
        add_slope(total, run.gradients[0]);
      });
      gradients[k] = total;
    });
    return gradients;
  }

  template <class Ran>
  static OP_FN void pull_back_terms(Ran& run, const OfSums<Slope<Value>>& gradients) {
    if constexpr (Ran::template kTakes<true>)
      static_for<kSums>([&](auto k) { run.pull_back(gradients[k], run.trace.terms[k]); });
  }

  // What adds to a run's gradients those that its states pass on. A vector's gradient is live or
  // dead as a whole, which its first component says: a flag for each would take a third of a GPU's
  // work.
  static OP_FN auto puller(const F* gradients) {
    Several<Slope<Value>, K::kStates> firsts;
    static_for<K::kStates>(
        [&](auto i) { decode(firsts[i], gradients + K::template State<i>::kAt * kFloats<Value>); });
    return [gradients, firsts](auto& run) {
      run.for_own_states([&]<class State>(State, const auto& state, int place) {
        Slope<Value> gradient;
        decode(gradient, gradients + place * kFloats<Value>);
        run.pull_back({gradient.value, firsts[State::kNumber].live}, state);
      });
    };
  }

  // Gives each state its own direction.
  template <class Ran>
  static OP_FN void seed_states(Ran& run) {
    run.for_states([]<class State>(State, auto& state, int) {
      state.tangents[Ran::kFirstState + State::kNumber] = 1;
    });
  }

  // Runs `body` on each part, and collects the gradients that it pulls back: those of the inputs in
  // the entries, and those of the states in `of_states`. A number's is a sum over all runs. A
  // vector's comes from the runs of its own components alone, since numbers depend on it only
  // through sums.
  template <class Body>
  OP_FN void collect(F* of_states, const Body& body) const {
    Gradients totals;
    for_parts<Carry::gradients>([&]<class Ran>(Ran& run) {
      body(run);
      static_for<Ran::kDirections>([&](auto i) { add_slope(totals[i], run.gradients[i]); });
      if constexpr (Ran::template kTakes<true>)
        write_gradients<true>(run.gradients, run.component, of_states);
    });
    write_gradients<false>(totals, 0, of_states);
    static_for<K::kStates>([&](auto i) {
      using State = typename K::template State<i>;
      if constexpr (State::kIsVector) {
        Slope<Value> first;
        decode(first, of_states + State::kAt * kFloats<Value>);
        first.live = totals[K::kWrites + i].live;
        encode(first, of_states + State::kAt * kFloats<Value>);
      }
    });
  }

  template <bool OfVectors>
  OP_FN void write_gradients(const Gradients& gradients, int component, F* of_states) const {
    static_for<K::kWrites>([&](auto i) {
      if constexpr (K::template Tensor<K::kReads + i>::kIsVector == OfVectors)
        at<K::kReads + i>(entries)[component] = written_value(gradients[i]);
    });
    static_for<K::kStates>([&](auto i) {
      using State = typename K::template State<i>;
      if constexpr (State::kIsVector == OfVectors)
        encode(gradients[K::kWrites + i], of_states + (State::kAt + component) * kFloats<Value>);
    });
  }

  template <class Ran>
  static OP_FN void encode_factors(Ran& run, F* summary) {
    run.for_own_states([&](auto, const auto& state, int place) {
      F* own = summary + place * kSummary;
      own[0] = state.value.raw;
      static_for<K::kStates>([&](auto by) { encode(state.tangents[by], own + 2 + by); });
    });
  }

  template <class Ran>
  static OP_FN void decode_factors(Ran& run, const F* summary) {
    run.for_states([&](auto, auto& state, int place) {
      const F* own = summary + place * kSummary;
      state.value = own[0];
      static_for<K::kStates>([&](auto by) { decode(state.tangents[by], own + 2 + by); });
    });
  }

  template <class Ran>
  static OP_FN void add_to_summary(Ran& run, F* summary) {
    run.for_own_states([&]<class State>(State, auto&, int place) {
      Slope<Value> gradient;
      decode(gradient, summary + place * kSummary + 1);
      add_slope(gradient, run.gradients[State::kNumber]);
      encode(gradient, summary + place * kSummary + 1);
    });
  }
};

}  // namespace opsmith::detail::scan
