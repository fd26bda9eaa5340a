// How a thread of a gather or a scatter reaches the tensors' elements.
#pragma once

#include "opsmith/derived/axes.h"
#include "opsmith/derived/loop.h"
#include "opsmith/core/storage.h"
#include "opsmith/autodiff/passes.h"

namespace opsmith::detail::derived {

template <int Rank>
struct Strided {
  void* data;  // null if the tensor is absent or empty
  Index strides[Rank];
  DType dtype;
  bool present;
  int crowd;        // see add_if()
  unsigned extent;  // of its offsets, where those have 32 bits
  unsigned copies;  // of a crowded sum, among which the blocks choose: a power of two, or 0
  bool doubles;     // whether a float32 sum is kept in doubles
  void* overflow;   // on the CPU, the Overflow of a sum
};

template <int Slots, int Declared, int Rank>
struct AllTensors {
  Strided<Rank> slots[Slots];
  Index sizes[Declared][Rank];
#if defined(__CUDACC__)
  OverflowTable overflow;
#endif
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

template <class Glue, Pass P, class F, class Variant>
class Memory : public PassSlots<Glue, P, F> {
 public:
  using Base = PassSlots<Glue, P, F>;
  using Base::kGradients, Base::kInputs, Base::kOutputs, Base::kSlots;
  template <int T>
  using Of = typename Base::template Of<T>;

  static constexpr bool kTuned = kGpu && Variant::kKnown;
  static constexpr bool kSamplesWarps = kTuned && Variant::kCrowds && has_indices(Glue::kOp);
  static constexpr bool kChunked = false;
  static constexpr int kRank = [] {
    int rank = 1;
    for (int i = 0; i < Glue::kOp.inputs + Glue::kOp.outputs; ++i)
      rank = std::max(rank, Glue::kOp.tensors[i].kernel_rank());
    return rank;
  }();

  // Whether a thread takes several channels. Beside a loop of the user's, that only costs
  // registers.
  static constexpr bool kWalks = kChunked || (kTuned && [] {
                                   bool looped = false;
                                   for (int i = 0; i < Glue::kOp.inputs + Glue::kOp.outputs; ++i)
                                     looped |= axes_of<Glue>(i).is_looped();
                                   return !looped;
                                 }());

  // Whether tensor T is added to, and then through which registers.
  template <int T>
  static constexpr bool kAdded =
      kGradients ? T < kInputs && Of<T>::kDerived : T >= kInputs && !Glue::kOp.tensors[T].gathered;
  template <int T>
  static constexpr int kSummed = kChunked ? axes_of<Glue>(T).summed : -1;
  template <int T>
  static constexpr bool kInChunks = kGradients && kSummed<T> >= 0;
  template <int T>
  static constexpr bool kMayCrowd = Variant::kCrowds && !axes_of<Glue>(T).has_all;
  // A loop of the user's steps a 64-bit address more cheaply than it rebuilds one from an offset.
  template <int T>
  static constexpr bool kNarrow = kTuned && !axes_of<Glue>(T).is_looped();
  // Whether a thread is likely to meet the same elements of T in each channel.
  template <int T>
  static constexpr bool kRevisited = kNarrow<T> && kSummed<T> < 0 && !axes_of<Glue>(T).has_channels;
  template <int T>
  static constexpr bool kInRecent = kRevisited<T> && kMayCrowd<T>;

  using Sink = std::conditional_t<kTuned, HoldingSink<F>, DirectSink<F>>;

  using Tensors = AllTensors<kSlots, kInputs + kOutputs, kRank>;

  // What outlasts an element.
  struct Registers {
    Chunk<F> chunks[kChunked ? kInputs : 1];
    Recent<F> recent[kTuned ? kInputs + kOutputs : 1];
    bool inspects = false;  // whether this GPU thread looks for long sums
  };

  const Strided<kRank> (&slots)[kSlots];
  const Index (&sizes)[kInputs + kOutputs][kRank];
  mutable SumLoop<kChunked, kGradients> loop;

  OP_FN explicit Memory(const Tensors& tensors, Registers* registers = nullptr, Share share = {})
      : slots(tensors.slots),
        sizes(tensors.sizes),
        loop(share),
        tensors_(tensors),
        registers_(registers) {}

  // Sizes are known to be small where offsets are, which makes dividing by one much cheaper.
  static OP_FN Index size(Index value) { return kTuned ? value & INT32_MAX : value; }

  template <bool Shared, class Body>
  OP_FN void run_sum(Index count, const Body& body) const {
    if constexpr (kChunked && Shared) {
      loop.run(count, body, [this] {
        static_for<kInputs>([this](auto tensor) { registers_->chunks[tensor].placed = false; });
      });
    } else {
      for (Index i = 0; i < count; ++i) body(i);
    }
  }

  template <int T, class Shape, class... I>
  OP_FN bool contains(const Shape& bounds, I... index) const {
    // The compiler cannot tell that a turn's own index is in range.
    const auto test = [&](auto... index) { return bounds.contains(index...); };
    return loop.template without_turn<kSummed<T>, true>(test, index...);
  }

  // An element, stored as an S, of the slot that belongs to tensor T. Zero unless `live`.
  template <class S, int T, class... I>
  OP_FN S load(int slot, bool live, I... index) const {
    if constexpr (kRevisited<T>) {
      return movable_load_if(live, static_cast<const S*>(slots[slot].data),
                             offset<T>(slot, index...), slots[slot].extent);
    } else {
      return load_if(live, address<S, T>(slot, index...));
    }
  }

  template <class S, int T, class... I>
  OP_FN S* address(int slot, I... index) const {
    S* first = static_cast<S*>(slots[slot].data) + offset<T>(slot, index...);
    const int turn = loop.template turn_at<kSummed<T>>(index...);
    return turn >= 0 ? opaque(first) + Index{turn} * step<T>(slot) : first;
  }

  template <int T>
  OP_FN Sums<F> sums() const {
    const Strided<kRank>& result = slots[Of<T>::kResult];
    F* data = static_cast<F*>(result.data);
#if defined(__CUDA_ARCH__)
    if (kTuned && kMayCrowd<T> && result.copies)
      data += (blockIdx.x & (result.copies - 1)) * result.extent;
#endif
    return {data, kMayCrowd<T> ? result.crowd : 0, step<T>(Of<T>::kResult), long_sums<T>()};
  }

  // Where the terms for an element of T's result go.
  template <int T, class... I>
  OP_FN Sink sink(I... index) const {
    if constexpr (kNarrow<T>) {
      const int first = offset<T>(Of<T>::kResult, index...);
      const int turn = loop.template turn_at<kSummed<T>>(index...);
      Chunk<F>* chunk = nullptr;
      if constexpr (kInChunks<T>) {
        if (turn >= 0) chunk = &registers_->chunks[T];
      }
      return {sums<T>(), first, std::max(turn, 0), chunk,
              kInRecent<T> ? &registers_->recent[T] : nullptr};
    } else if constexpr (kTuned) {
      Sums<F> element = sums<T>();
      element.data += offset<T>(Of<T>::kResult, index...);
      return {element, 0, 0, nullptr, nullptr};
    } else {
      return {address<F, T>(Of<T>::kResult, index...), sums<T>().crowd, long_sums<T>()};
    }
  }

 private:
  const Tensors& tensors_;
  Registers* registers_;

  template <int T>
  OP_FN LongSums<F> long_sums() const {
    [[maybe_unused]] const Strided<kRank>& result = slots[Of<T>::kResult];
#if defined(__CUDA_ARCH__)
    const bool inspects =
        kTuned ? kMayCrowd<T> && registers_->inspects : tensors_.overflow.is_due();
    return {Variant::kCrowds && result.doubles ? static_cast<F*>(result.data) : nullptr,
            inspects ? &tensors_.overflow : nullptr};
#elif defined(__CUDACC__)
    return {};
#else
    return {result.doubles ? static_cast<F*>(result.data) : nullptr,
            Variant::kKnown ? nullptr : static_cast<Overflow<F>*>(result.overflow)};
#endif
  }

  // From one turn's element to the next.
  template <int T>
  OP_FN int step([[maybe_unused]] int slot) const {
    if constexpr (kSummed<T> >= 0) {
      return loop.share.stride * static_cast<int>(slots[slot].strides[kSummed<T>]);
    } else {
      return 0;
    }
  }

  // For an index that follows a turn, this is the offset as of turn 0, which all turns share.
  // It is found unsigned, because a padded index may be anything. Such an offset is never used.
  template <int T, class... I>
  OP_FN auto offset(int slot, I... index) const {
    using Offset = std::conditional_t<kNarrow<T>, int, Index>;
    const auto dot_strides = [&](auto... index) {
      using Unsigned = std::make_unsigned_t<Offset>;
      Unsigned total = 0;
      [[maybe_unused]] int dim = 0;
      ((total += Unsigned(index) * Unsigned(slots[slot].strides[dim]), ++dim), ...);
      return Offset(total);
    };
    return loop.template without_turn<kSummed<T>, false>(dot_strides, index...);
  }
};

}  // namespace opsmith::detail::derived
