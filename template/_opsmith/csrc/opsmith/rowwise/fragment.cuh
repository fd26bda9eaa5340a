// A GPU thread's elements of one tensor. The dtype is known only at run time, so one kernel serves
// any mix of them. Each branch on it covers all the elements, and so costs little.
#pragma once

#include "opsmith/core/words.cuh"
#include "opsmith/rowwise/span.cuh"

namespace opsmith::detail::rowwise {

template <class Lane, class Span>
class Fragment {
  using Position = typename Span::Position;

 public:
  // Starts the loads. Nothing here waits for them, so those of all tensors overlap.
  __device__ __forceinline__ void request(const Grid& grid, const Track& track, const Place& place,
                                          const Span& span) {
    const Cursor<Span> cursor(grid, track, place, span.first);
    const auto fetch = [&]<class T>(T) {
      constexpr int kWords = cdiv(sizeof(T) * kWidth, sizeof(Word));
      using Loaded = const Vector<std::conditional_t<kWidth == 1, T, Word>, kWords>;
      Loaded* first = cursor.template in<Loaded>(track);
      const Position last = span.last_access * cursor.step;
      Position offset = 0;
      Span::template for_each<kWidth>(grid, [&](int i) {
        Loaded loaded = *(i == 0 ? first : advanced(first, offset));
        offset = ::min(offset + cursor.step, last);
        OP_UNROLL
        for (int j = 0; j < kWords; ++j) words_[i + j] = loaded.values[j];
      });
    };
    if constexpr (sizeof(Lane) == 4) {
      using Narrow = std::conditional_t<std::is_same_v<Lane, float>, std::uint16_t, std::uint8_t>;
      if (track.size < 4) return fetch(Narrow{});
    }
    fetch(Word{});
  }

  // Converts what was loaded, in place.
  __device__ __forceinline__ void receive(const Track& track) {
    with_storage<Lane>(DType(track.dtype), [&]<class T>(T) {
      // From the end, so that no word is overwritten before it is read.
      OP_UNROLL
      for (int i = Span::kMost - 1; sizeof(T) < sizeof(Word) && i >= 0; --i)
        set(i, unpacked<Lane, T>(words_ + i / kWidth * kWidth, i % kWidth));
    });
  }

  __device__ __forceinline__ Lane operator[](int i) const {
    return unpacked<Lane, Lane>(words_, i);
  }
  __device__ __forceinline__ void set(int i, Lane value) {
    Word word;
    std::memcpy(&word, &value, sizeof(Lane));
    words_[i] = word;
  }

  __device__ __forceinline__ void store(const Grid& grid, const Track& track, const Place& place,
                                        const Span& span) const {
    const Cursor<Span> cursor(grid, track, place, span.first);
    with_storage<Lane>(DType(track.dtype), [&]<class T>(T) {
      auto* target = cursor.template in<Vector<T, kWidth>>(track);
      Span::template for_each<kWidth>(grid, [&](int i) {
        Lane values[kWidth];
        OP_UNROLL
        for (int j = 0; j < kWidth; ++j) values[j] = (*this)[i + j];
        const auto pack = packed<T, kWidth>(values);
        if (i > 0) target = advanced(target, cursor.step);
        if (span.has(i)) store_pack(target, pack);
      });
    });
  }

  // Asks the L2 cache for the sector that holds an element.
  static __device__ __forceinline__ void prefetch(const Grid& grid, const Track& track,
                                                  const Place& place, Position position) {
    const Cursor<Span> cursor(grid, track, place, position);
    const char* address = track.data + std::uint64_t(cursor.offset) * (track.size * kWidth);
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
  }

 private:
  using Word = std::conditional_t<sizeof(Lane) == 8, std::uint64_t, std::uint32_t>;
  static constexpr int kWidth = Span::kWidth;

  Word words_[Span::kMost];
};

// What stands for a span in a per_row tensor.
template <class Span>
using Single = SpanOf<Span::kAccess == Access::any ? Access::any : Access::elements, 1>;

// A fragment for each slot of a kernel from S up to End.
template <class K, class Span, int S, int End>
struct Fragments : Fragments<K, Span, S + 1, End> {
  Fragment<typename K::template LaneOf<S>,
           std::conditional_t<K::template kIsElement<S>, Span, Single<Span>>>
      fragment;
};
template <class K, class Span, int End>
struct Fragments<K, Span, End, End> {};

template <int S, class K, class Span, int First, int End>
__device__ __forceinline__ auto& fragment_of(Fragments<K, Span, First, End>& all) {
  return static_cast<Fragments<K, Span, S, End>&>(all).fragment;
}

}  // namespace opsmith::detail::rowwise
