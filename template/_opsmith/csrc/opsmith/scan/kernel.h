// One run of a scan's function, on the numbers that a pass needs.
#pragma once

#include "opsmith/autodiff/evaluation.h"
#include "opsmith/scan/carried.h"
#include "opsmith/scan/problem.h"
#include "opsmith/scan/step.h"

namespace opsmith::detail::scan {

// The sizes of a pass's tensors and states, as constants.
template <class Glue_, Pass P, class F>
struct Kernel : PassSlots<Glue_, P, F> {
  using Glue = Glue_;
  using Slots = PassSlots<Glue, P, F>;
  using Slots::kSlots, Slots::kSpec;

  static constexpr int kStates = std::size(Glue::kStates);
  static constexpr int kInterval = Glue::kInterval;
  static constexpr int kSums = Glue::kPlan.sums;
  static constexpr int kCheckpoints = kSlots + Extra::checkpoints;
  static constexpr int kCarried = kSlots + Extra::carried;
  static constexpr int kHistory = kSlots + Extra::history;

  // Where a state starts among the numbers of all states.
  static constexpr int state_at(int state) {
    int at = 0;
    for (int i = 0; i < state; ++i) at += std::max(Glue::kStates[i].components, 1);
    return at;
  }
  static constexpr int most_components() {
    int most = 0;
    for (const StateSpec& state : Glue::kStates) most = std::max(most, state.components);
    return most;
  }
  static constexpr int kStateSize = state_at(kStates);
  static constexpr bool kHasVectors = most_components() > 0;
  static constexpr int kComponents = kHasVectors ? most_components() : 1;

  // Calls body(i) for each of N numbers. Unrolled, they stay in registers. For the rare passes, the
  // time to build matters more.
  template <int N, class Body>
  static OP_FN void each(const Body& body) {
    if constexpr (N == 1) {
      body(0);
    } else if constexpr (Slots::kCommon || N <= 4) {
      OP_UNROLL_WHOLE
      for (int i = 0; i < N; ++i) body(i);
    } else {
      OP_NO_UNROLL
      for (int i = 0; i < N; ++i) body(i);
    }
  }

  template <int I>
  struct State {
    static constexpr StateSpec kSpec = Glue::kStates[I];
    static constexpr int kAt = state_at(I), kSize = state_at(I + 1) - kAt;
    static constexpr int kInitial = kSpec.initial, kFinal = kSpec.final;
    static constexpr int kNumber = I;
    static constexpr bool kIsVector = kSpec.components > 0;
    static constexpr double kStart = kSpec.start;
  };

  template <int S>
  struct Tensor {
    static constexpr int kLike = kSpec.tensors[S].like;
    static constexpr TensorSpec kOwn = Glue::kOp.tensors[kLike];
    static constexpr bool kIsVector = kOwn.components > 0, kIsOptional = kOwn.optional;
    static constexpr int kSize = kIsVector ? kOwn.components : 1;
    static constexpr bool kIsFloating = kOwn.is_floating(), kIsPerRow = kOwn.per_row;
    static constexpr bool kIsEnd = kOwn.state >= 0;  // an initial or a final state
    static constexpr bool kIsBool = !kIsFloating && kOwn.dtype == DType::boolean;
    // Whether a step reads or writes it, unlike an initial, a final or a saved state.
    static constexpr bool kIsOfStep = !kIsEnd && kLike != Slots::kInputs + Slots::kOutputs - 1;
    using Lane = typename Cells<Glue, P, F>::template LaneOf<S>;
  };

  // Whether parts of a sequence can run side by side: see carry.cu.
  static constexpr bool kMaySplit = Slots::kCommon &&
                                    (Glue::kPlan.is_affine || Slots::kGradients) &&
                                    !Glue::kPlan.mixes_components && kStates <= kMostSplitStates &&
                                    kStateSize == kStates * kComponents;

  static constexpr Scheme kScheme{kInterval, kStates, kStateSize, kComponents, kMaySplit};
};

// One step's element, or vector, of each slot from S on.
template <class K, int S = 0, bool = (S < K::kSlots)>
struct Entries : Entries<K, S + 1> {
  typename K::template Tensor<S>::Lane values[K::template Tensor<S>::kSize];
};

// And last, in a reverse pass, the states before that step.
template <class K, int S>
struct Entries<K, S, false> {
  typename K::Float history[K::kStateSize * kFloats<typename K::Value>];
  std::uint64_t present;  // a bit for each slot that is read
  Index position, length;
};

template <int S, class K>
OP_FN auto& at(Entries<K>& entries) {
  return static_cast<Entries<K, S>&>(entries).values;
}

// What the numbers of a run carry beside their values.
enum class Carry {
  values,     // nothing, though at second order a value has a dot
  tangents,   // the one direction of forward mode, if the pass has it
  gradients,  // a direction for each result, and then for each state
  factors,    // a direction for each state at some earlier step
  sum,        // the direction of one sum's result
};

template <class K, Carry C>
struct Numbers {
  using Value = typename K::Value;
  static constexpr int kFirstState = C == Carry::gradients ? K::kWrites : 0;
  static constexpr bool kHasTangent = C == Carry::tangents && K::kPass != Pass::forward;
  static constexpr bool kPullsBack = C != Carry::values && C != Carry::tangents;
  static constexpr int kDirections = kPullsBack && C != Carry::sum ? kFirstState + K::kStates : 1;
  using Real = std::conditional_t<kPullsBack || kHasTangent, Dual<Value, kDirections>, Value>;
};

// Which outputs and states a run is for. The compiler drops the work on the others.
enum class Part { none, numbers, vectors };

// Gives the user's function one component of its inputs and states, and takes its outputs. It
// writes those to the entries, or in a reverse pass adds what their gradients contribute to
// `gradients`.
template <class K, Carry C, Part P, class Real_ = typename Numbers<K, C>::Real>
struct Run : Numbers<K, C> {
  using Own = Numbers<K, C>;
  using Own::kDirections, Own::kFirstState, Own::kHasTangent, Own::kPullsBack;
  using Real = Real_;
  using Value = typename K::Value;
  template <int T>
  using Of = typename K::template Of<T>;
  template <int S>
  using Tensor = typename K::template Tensor<S>;
  template <bool IsVector>
  static constexpr bool kTakes = P == (IsVector ? Part::vectors : Part::numbers);

  Entries<K>& entries;
  const int component;
  Trace<Real, K::kSums> trace;
  Several<Real, K::kStates> states;
  Several<Slope<Value>, kDirections> gradients;

  OP_FN Run(Entries<K>& entries, int component)
      : entries(entries), component(component), trace{entries.position, entries.length} {}

  OP_FN void step(const typename K::Params& params) { K::Glue::template run<Real>(*this, params); }

  // Calls body(State{}, state, place) for each state. `place` is its own among all their numbers.
  template <class Body>
  OP_FN void for_states(const Body& body) {
    static_for<K::kStates>([&](auto index) {
      using State = typename K::template State<index>;
      body(State{}, states[index], State::kAt + (State::kIsVector ? component : 0));
    });
  }

  // The same for those of this run's part.
  template <class Body>
  OP_FN void for_own_states(const Body& body) {
    for_states([&]<class State>(State, Real& state, int place) {
      if constexpr (kTakes<State::kIsVector>) body(State{}, state, place);
    });
  }

  // Sets the states to their values before the first step.
  OP_FN void start() {
    for_own_states([&]<class State>(State, Real& state, int) {
      state = State::kStart;
      if constexpr (State::kInitial >= 0)
        state = choose(has(State::kInitial), number<State::kInitial>(), state);
    });
  }

  // Treats the states as the final ones.
  OP_FN void finish() {
    for_own_states([&]<class State>(State, const Real& state, int) {
      if constexpr (State::kFinal >= 0) emit<State::kFinal>(state);
    });
  }

  OP_FN void pull_back(const Slope<Value>& weight, const Real& y) {
    static_for<kDirections>([&](auto i) { accumulate(gradients[i], weight, y.tangents[i]); });
  }

  template <int T>
  OP_FN auto input(Slot<T>) {
    auto value = required_input<T>();
    if constexpr (Tensor<T>::kIsOptional) {
      return Optional<decltype(value)>{value, has(T)};
    } else {
      return value;
    }
  }

  template <int I>
  OP_FN auto state(Slot<I>) const {
    if constexpr (K::template State<I>::kIsVector) {
      return Component<Real>(states[I], trace.shared);
    } else {
      return states[I];
    }
  }

  template <int I, class Y>
  OP_FN void next_state(Slot<I>, const Y& y) {
    states[I] = own_part(y);
  }

  template <int T, class Y>
  OP_FN void output(Slot<T>, const Y& y) {
    if constexpr (kTakes<kIsVector<Y>>) emit<T>(own_part(y));
  }

 private:
  OP_FN bool has(int slot) const { return entries.present >> slot & 1; }

  template <int S>
  OP_FN auto& entry() {
    return at<S>(entries)[Tensor<S>::kIsVector ? component : 0];
  }

  OP_FN auto loader() {
    return [this]<int S>(Slot<S>) { return entry<S>(); };
  }

  template <int T>
  OP_FN auto required_input() {
    if constexpr (Tensor<T>::kIsBool) {
      return entry<T>() != 0;
    } else if constexpr (!Tensor<T>::kIsFloating) {
      return entry<T>();
    } else if constexpr (Tensor<T>::kIsVector) {
      return Component<Real>(number<T>(), trace.shared);
    } else {
      return number<T>();
    }
  }

  template <int T>
  OP_FN Real number() {
    if constexpr (!Of<T>::kDerived) {
      return Real(entry<T>());
    } else {
      Real x(K::template value<T, Of<T>::kDot>(loader(), [this](int slot) { return has(slot); }));
      if constexpr (C == Carry::gradients) x.tangents[Of<T>::kResult - K::kReads] = 1;
      if constexpr (kHasTangent) x.tangents[0] = seed<T>();
      return x;
    }
  }

  template <int T>
  OP_FN Slope<Value> seed() {
    // A lone first-order seed is never absent, or may as well be 0.
    return K::template seed<T>(
        loader(), [this](int slot) { return (!K::kSecondOrder && K::kSeeds == 1) || has(slot); });
  }

  template <int T, class Y>
  OP_FN void emit(const Y& y) {
    if constexpr (K::kPass == Pass::forward && C == Carry::tangents) {
      entry<T>() = static_cast<typename Tensor<T>::Lane>(y);
    } else if constexpr (Of<T>::kDerived && kHasTangent) {
      entry<Of<T>::kResult>() = written_value(y.tangents[0]);
    } else if constexpr (Of<T>::kDerived && kPullsBack) {
      pull_back(seed<T>(), y);
    }
  }
};

}  // namespace opsmith::detail::scan
