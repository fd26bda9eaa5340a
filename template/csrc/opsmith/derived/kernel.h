// What a load and an add mean in each pass of a gather or a scatter.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "opsmith/derived/sums.h"
#include "opsmith/derived/tree.h"
#include "opsmith/dtypes.h"

namespace opsmith::detail::derived {

// How a tensor's declared shape relates to the loops.
struct Axes {
  bool has_channels;  // it has the size of dimension 1 of `over`
  bool has_all;       // it has every size of `over`, so few elements add to each of its own
  int summed = -1;    // its dimension of the size `sum_over`
};

template <int Rank>
struct Memory {
  void* data;  // null if the tensor is absent or empty
  Index strides[Rank];
  DType dtype;
  bool present;
  int crowd;        // see add_if()
  unsigned extent;  // of its offsets, where those have 32 bits
};

// Reads each dtype at run time, and takes any number of elements.
struct General {
  static constexpr bool kKnown = false;
  static constexpr bool kCrowds = true;
};

// Forward and backward are also compiled for each dtype, on the GPU with 32-bit offsets.
// Looking for crowded atomics keeps loops from unrolling, so that too is decided at compile time.
template <DType D, bool Crowds>
struct Tuned {
  static constexpr bool kKnown = true;
  static constexpr bool kCrowds = Crowds;
  static constexpr DType kDType = D;
};

// The chunks of sum_over()'s loop that a thread runs. Lanes that run the others add up at the end.
struct Share {
  int first = 0;
  int lanes = 1;
};

template <class Glue, Pass P, class F, class Variant>
struct Kernel : PassSlots<Glue, P, F> {
  using Base = PassSlots<Glue, P, F>;
  using Base::kGradients, Base::kInputs, Base::kOutputs, Base::kSecondOrder, Base::kSlots;
  using typename Base::Value;
  static constexpr bool kTuned = kGpu && Variant::kKnown;
  static constexpr bool kChunked = kTuned && Glue::kSumsOver;
  using Real = Plain<F>;
  // What a gather sums in the passes that write outputs.
  using Total = std::conditional_t<P == Pass::forward, Real, Slope<Value>>;
  template <int T>
  using Of = typename Base::template Of<T>;

  static constexpr int kRank = [] {
    int rank = 1;
    for (int i = 0; i < Glue::kOp.inputs + Glue::kOp.outputs; ++i)
      rank = std::max(rank, Glue::kOp.tensors[i].kernel_rank());
    return rank;
  }();
  template <int T>
  static constexpr bool kOptional = Glue::kOp.tensors[T].optional;

  struct Tensors {
    Memory<kRank> memory[kSlots];
    Index sizes[kInputs + kOutputs][kRank];
  };

  // Whether tensor T is added to, and then through which registers.
  template <int T>
  static constexpr bool kAdded = kGradients ? T < kInputs && Of<T>::kDerived
                                            : T >= kInputs && !Glue::kOp.tensors[T].gathered;
  template <int T>
  static constexpr bool kInChunks = kChunked && Glue::kAxes[T].summed >= 0;
  template <int T>
  static constexpr bool kMayCrowd = Variant::kCrowds && !Glue::kAxes[T].has_all;
  // Whether a thread is likely to meet the same elements of T in each channel.
  template <int T>
  static constexpr bool kRevisited = kTuned && !kInChunks<T> && !Glue::kAxes[T].has_channels;
  template <int T>
  static constexpr bool kInRecent = kRevisited<T> && kMayCrowd<T>;

  // What outlasts an element.
  struct Registers {
    Chunk<F> chunks[kChunked ? kInputs : 1];
    Recent<F> recent[kTuned ? kInputs + kOutputs : 1];
  };

  const Memory<kRank> (&memory)[kSlots];
  const Index (&sizes)[kInputs + kOutputs][kRank];
  Registers* registers;
  Share share;
  mutable bool in_range = true;

  OP_FN explicit Kernel(const Tensors& tensors, Registers* registers = nullptr, Share share = {},
                        int chunks = 0)
      : memory(tensors.memory),
        sizes(tensors.sizes),
        registers(registers),
        share(share),
        chunks_(chunks) {}

  // Calls body(i) for this thread's share of 0 up to `count`. A chunk's turns lie far apart, so that
  // neighbouring chunks are neighbours in memory.
  OP_FN void sum_over(Index count, const auto& body) const {
    if (!kChunked || summing_) {
      for (Index i = 0; i < count; ++i) body(i);
    } else if constexpr (kChunked) {
      summing_ = true;
      const int spacing = std::max(chunks_, 1);
      for (int chunk = share.first; chunk < spacing; chunk += share.lanes) {
        if (chunks_ > 0) run_chunk(chunk, body);
        OP_NO_UNROLL
        for (int i = kTurns * chunks_ + chunk; i < count; i += spacing) body(Index{i});
        if (kGradients) break;  // each chunk has a thread of its own
      }
      summing_ = false;
    }
  }

  // Sizes are known to be small where offsets are, which makes dividing by one much cheaper.
  static OP_FN Index size(Index value) { return kTuned ? value & INT32_MAX : value; }

  // Every share of sum_over() runs the code around it too, but only the first adds its terms.
  OP_FN bool adds_terms() const { return !kChunked || (summing_ ? !scouting_ : share.first == 0); }

  template <int T>
  OP_FN Sums<F> sums() const {
    const Memory<kRank>& result = memory[Of<T>::kResult];
    return {static_cast<F*>(result.data), kMayCrowd<T> ? result.crowd : 0,
            step<T>(Of<T>::kResult)};
  }

  template <int T>
  OP_FN bool contains(const auto& bounds, auto... index) const {
    // The compiler cannot tell that a turn's own index is in range.
    return with_summed<T>(0, [&](auto... index) { return bounds.contains(index...); }, index...);
  }

  // Whether an index may be used. The CPU raises at once. The GPU skips the access and asserts
  // when the element is done, because a way out of a loop would keep it from unrolling.
  template <int T>
  OP_FN bool check(const auto& bounds, auto... index) const {
    if (kOptional<T> && !memory[T].present) return false;
#if defined(__CUDA_ARCH__)
    const bool inside = contains<T>(bounds, index...);
    in_range &= inside;
    return inside;
#else
    bounds.check(Glue::kOp.tensors[T].name, index...);
    return true;
#endif
  }

  // An element of input T, or zero if it is not `inside`.
  template <int T>
  OP_FN auto read(bool inside, auto... index) const {
    constexpr Element kind = Glue::kOp.tensors[T].element;
    inside = inside && (!kOptional<T> || memory[T].present);
    if constexpr (!is_floating(kind)) {
      using Integer = Stored<dtype_in_call(kind, DType::float32)>;
      return load_stored<Integer, T>(T, inside, index...);
    } else if constexpr (!Of<T>::kDerived) {
      return Real(load<T>(T, inside, index...));
    } else if constexpr (kGradients) {
      return Load<Value, Sink>{{value<T>(T, Of<T>::kDot, inside, true, index...)},
                               sink<T>(index...),
                               bool(inside & memory[Of<T>::kResult].present)};
    } else {
      Dual<Value, 1> x(value<T>(T, Of<T>::kDot, inside, true, index...));
      x.tangents[0] = seed<T>(inside, index...);
      return x;
    }
  }

  // The incoming gradient of an output T, or the tangent of an input T.
  template <int T>
  OP_FN Slope<Value> seed(bool inside, auto... index) const {
    const bool given = memory[Of<T>::kSeed].present;
    bool live = given;
    if constexpr (kSecondOrder) live = live || memory[Of<T>::kSeedDot].present;
    return {value<T>(Of<T>::kSeed, Of<T>::kSeedDot, inside, given, index...), inside && live};
  }

  // What a term adds to output T, in a pass that writes outputs.
  template <class Term>
  static OP_FN Total contribution(Term term) {
    if constexpr (P == Pass::forward) {
      return term;
    } else {
      return Dual<Value, 1>(term).tangents[0];
    }
  }

  template <int T>
  static constexpr bool kWritten = !kGradients && (P == Pass::forward || Of<T>::kDerived);

  // Adds a term to any element of output T.
  template <int T, class Term>
  OP_FN void scatter([[maybe_unused]] Term term, bool inside, auto... index) const {
    inside = inside && adds_terms();
    if constexpr (kWritten<T>) {
      sink<T>(index...).add(inside, written(contribution(term)));
    } else if constexpr (kGradients && Of<T>::kDerived && !Constant<Term>) {
      term.propagate(seed<T>(inside, index...));
    }
  }

  // Sets an element of output T that belongs to this thread.
  template <int T>
  OP_FN void store(const Total& total, auto... index) const {
    constexpr int slot = Of<T>::kResult;
    F sum = written(total);
    if constexpr (kChunked) {
      sum = sum_over_lanes(sum, share.lanes);
      if (share.first > 0) return;
    }
    with_storage<F>(dtype_of<T>(slot),
                    [&]<class S>(S) { *address<S, T>(slot, index...) = static_cast<S>(sum); });
  }

 private:
  using Sink = std::conditional_t<kTuned, HoldingSink<F>, DirectSink<F>>;
  using Offset = std::conditional_t<kTuned, int, Index>;

  int chunks_;  // whole ones, which is also how far apart a chunk's turns lie
  // The compiler knows most of these at each place where they are read.
  mutable bool summing_ = false;
  mutable bool scouting_ = false;
  mutable int turn_ = -1;
  mutable int chunk_ = 0;
  // Each input's first element in a turn, whose gradient the thread's registers will hold.
  mutable bool found_[kInputs] = {};
  mutable int wanted_[kInputs] = {};

  OP_FN Index turn_index() const { return Index{chunk_} + Index{turn_} * chunks_; }

  OP_FN void run_chunk(int chunk, const auto& body) const {
    chunk_ = chunk;
    if constexpr (kGradients) {
      // A turn that adds nothing, of which only the addresses survive compilation.
      static_for<kInputs>([&](auto tensor) { found_[tensor] = false; });
      turn_ = 0;
      scouting_ = true;
      body(turn_index());
      scouting_ = false;
      static_for<kInputs>([&](auto tensor) {
        if constexpr (kAdded<tensor> && kInChunks<tensor>) {
          if (found_[tensor]) registers->chunks[tensor].move_to(sums<tensor>(), wanted_[tensor]);
        }
      });
    }
    static_for<kTurns>([&](auto turn) {
      turn_ = turn;
      body(turn_index());
    });
    turn_ = -1;
  }

  // Whether this is a turn of a chunk, and tensor T is indexed by it.
  template <int T>
  OP_FN bool follows_turn([[maybe_unused]] auto... index) const {
    if constexpr (kInChunks<T>) {
      constexpr int summed = Glue::kAxes[T].summed;
      return turn_ >= 0 && std::get<summed>(std::array{index...}) == turn_index();
    } else {
      return false;
    }
  }

  // Calls body(index...), with `instead` in place of a turn's own index.
  template <int T>
  OP_FN auto with_summed([[maybe_unused]] Index instead, const auto& body, auto... index) const {
    if constexpr (kInChunks<T>) {
      constexpr int summed = Glue::kAxes[T].summed;
      std::array at{index...};
      if (follows_turn<T>(index...)) at[summed] = instead;
      return std::apply(body, at);
    } else {
      return body(index...);
    }
  }

  template <int T>
  OP_FN int step([[maybe_unused]] int slot) const {
    if constexpr (kInChunks<T>) {
      constexpr int summed = Glue::kAxes[T].summed;
      return chunks_ * static_cast<int>(memory[slot].strides[summed]);
    } else {
      return 0;
    }
  }

  // For an index that follows a turn, this is the offset as of turn 0, which all turns share.
  // It is found unsigned, because a padded index may be anything. Such an offset is never used.
  template <int T>
  OP_FN Offset offset(int slot, auto... index) const {
    const auto dot_strides = [&](auto... index) {
      using Unsigned = std::make_unsigned_t<Offset>;
      Unsigned total = 0;
      [[maybe_unused]] int dim = 0;
      ((total += Unsigned(index) * Unsigned(memory[slot].strides[dim]), ++dim), ...);
      return Offset(total);
    };
    return with_summed<T>(chunk_, dot_strides, index...);
  }

  template <class S, int T>
  OP_FN S* address(int slot, auto... index) const {
    S* first = static_cast<S*>(memory[slot].data) + offset<T>(slot, index...);
    return follows_turn<T>(index...) ? opaque(first) + Index{turn_} * step<T>(slot) : first;
  }

  template <class S, int T>
  OP_FN S load_stored(int slot, bool live, auto... index) const {
    if constexpr (kRevisited<T>) {
      return movable_load_if(live, static_cast<const S*>(memory[slot].data),
                             offset<T>(slot, index...), memory[slot].extent);
    } else {
      return load_if(live, address<S, T>(slot, index...));
    }
  }

  template <int T>
  OP_FN Sink sink(auto... index) const {
    if constexpr (kTuned) {
      const int first = offset<T>(Of<T>::kResult, index...);
      const int turn = follows_turn<T>(index...) ? turn_ : -1;
      Chunk<F>* chunk = nullptr;
      if constexpr (kGradients && kInChunks<T>) {
        if (turn >= 0) chunk = &registers->chunks[T];
        if (turn >= 0 && scouting_ && !found_[T]) found_[T] = true, wanted_[T] = first;
      }
      return {sums<T>(), first, std::max(turn, 0), chunk, kInRecent<T> ? &registers->recent[T] : nullptr};
    } else {
      return {address<F, T>(Of<T>::kResult, index...), sums<T>().crowd};
    }
  }

  static OP_FN F written(const Total& total) {
    if constexpr (P == Pass::forward) {
      return total.raw;
    } else {
      return written_value(total);
    }
  }

  template <int T>
  OP_FN DType dtype_of([[maybe_unused]] int slot) const {
    if constexpr (Variant::kKnown) {
      constexpr DType known = dtype_in_call(Glue::kOp.tensors[T].element, Variant::kDType);
      return known;
    } else {
      return memory[slot].dtype;
    }
  }

  template <int T>
  OP_FN F load(int slot, bool inside, auto... index) const {
    F result = 0;
    with_storage<F>(dtype_of<T>(slot), [&]<class S>(S) {
      result = static_cast<F>(load_stored<S, T>(slot, inside, index...));
    });
    return result;
  }

  template <int T>
  OP_FN Value value(int slot, [[maybe_unused]] int dot_slot, bool inside, bool given,
                    auto... index) const {
    Value result(load<T>(slot, inside && given, index...));
    if constexpr (kSecondOrder) {
      const bool live = inside && memory[dot_slot].present;
      result.tangents[0] = {load<T>(dot_slot, live, index...), live};
    }
    return result;
  }
};

}  // namespace opsmith::detail::derived
