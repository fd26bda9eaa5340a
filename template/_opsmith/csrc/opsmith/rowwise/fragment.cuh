// A GPU thread's elements of one tensor: some packs of V. The dtype is known only at run time, so
// one kernel serves any mix of them.
#pragma once

#include <cstring>

#include "opsmith/core/storage.h"
#include "opsmith/core/vector.h"
#include "opsmith/rowwise/grid.h"

namespace opsmith::detail::rowwise {

template <class Lane, int V, int Packs>
class Fragment {
 public:
  // Starts the loads of the first `count` elements. Nothing here waits for them, so those of all
  // tensors overlap.
  __device__ __forceinline__ void request(const Track& track, const char* at, int count) {
    if constexpr (sizeof(Lane) == 4) {
      using Narrow = std::conditional_t<std::is_same_v<Lane, float>, std::uint16_t, std::uint8_t>;
      if (track.size < 4) return fetch<Narrow>(track, at, count);
    }
    fetch<Bits>(track, at, count);
  }

  // Converts what was loaded, in place. The rest of a partial pack becomes 1, as the stand-in is.
  __device__ __forceinline__ void receive(const Track& track, int count) {
    with_storage<Lane>(track.dtype, [&]<class T>(T) {
      constexpr int per_word = sizeof(Bits) / sizeof(T);
      if (is_vector(track)) {
        // From the end, so that no word is overwritten before it is read.
        OP_UNROLL
        for (int i = V * Packs - 1; per_word > 1 && i >= 0; --i)
          set(i, as<T>(words_[i / V * V + i % V / per_word] >> i % V % per_word * sizeof(T) * 8));
      } else {
        OP_UNROLL
        for (int i = 0; i < V * Packs; ++i) set(i, i < count ? as<T>(words_[i]) : Lane(1));
      }
    });
  }

  __device__ __forceinline__ Lane operator[](int i) const { return as<Lane>(words_[i]); }

  // Stores the first `count` elements of one pack.
  static __device__ __forceinline__ void store(const Track& track, char* at,
                                               const Vector<Lane, V>& pack, int count) {
    with_storage<Lane>(track.dtype, [&]<class T>(T) {
      Vector<T, V> converted;
      OP_UNROLL
      for (int i = 0; i < V; ++i) converted.values[i] = static_cast<T>(pack.values[i]);
      if (is_vector(track)) {
        *reinterpret_cast<Vector<T, V>*>(at) = converted;
        return;
      }
      OP_UNROLL
      for (int i = 0; i < V; ++i, at += track.element_stride) {
        if (i < count) *reinterpret_cast<T*>(at) = converted.values[i];
      }
    });
  }

 private:
  using Bits = std::conditional_t<sizeof(Lane) == 8, std::uint64_t, std::uint32_t>;

  static __device__ bool is_vector(const Track& track) { return V > 1 && track.is_vector; }

  template <class T>
  static __device__ __forceinline__ Lane as(Bits bits) {
    // A copy from part of a word would make the compiler split every word over two registers.
    const auto own =
        static_cast<std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                       std::conditional_t<sizeof(T) == 1, std::uint8_t, Bits>>>(
            bits);
    T value;
    std::memcpy(static_cast<void*>(&value), &own, sizeof(T));
    return static_cast<Lane>(value);
  }

  __device__ __forceinline__ void set(int i, Lane value) {
    Bits bits;
    std::memcpy(&bits, &value, sizeof(Lane));
    words_[i] = bits;
  }

  template <class T>
  __device__ __forceinline__ void fetch(const Track& track, const char* at, int count) {
    if (is_vector(track)) {
      constexpr int words = cdiv(sizeof(T) * V, sizeof(Bits));
      OP_UNROLL
      for (int pack = 0; pack < Packs; ++pack, at += track.pack_stride) {
        if (pack * V >= count) continue;
        const auto vector = *reinterpret_cast<const Vector<Bits, words>*>(at);
        OP_UNROLL
        for (int i = 0; i < words; ++i) words_[pack * V + i] = vector.values[i];
      }
      return;
    }
    OP_UNROLL
    for (int i = 0; i < V * Packs; ++i) {
      if (i < count) words_[i] = *reinterpret_cast<const T*>(at);
      // A running pointer. The compiler would keep each offset in two registers of its own.
      at += i % V < V - 1 ? track.element_stride : track.pack_gap;
    }
  }

  Bits words_[V * Packs] = {};
};

// A fragment for each slot that a kernel reads, from S on. A per_row slot has one element.
template <class K, int V, int Packs, int S = 0>
struct Fragments : Fragments<K, V, Packs, S + 1> {
  static constexpr bool kIsWide = K::template kIsElement<S>;
  Fragment<typename K::template LaneOf<S>, kIsWide ? V : 1, kIsWide ? Packs : 1> fragment;
};
template <class K, int V, int Packs, int S>
  requires(S == K::kReads)
struct Fragments<K, V, Packs, S> {};

template <int S, class K, int V, int Packs>
__device__ __forceinline__ auto& fragment_of(Fragments<K, V, Packs>& all) {
  return static_cast<Fragments<K, V, Packs, S>&>(all).fragment;
}

}  // namespace opsmith::detail::rowwise
