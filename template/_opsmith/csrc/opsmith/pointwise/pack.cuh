// A GPU thread's V elements of one tensor, and their loads and stores.
#pragma once

#include <cstring>

#include "opsmith/core/storage.h"
#include "opsmith/core/vector.h"
#include "opsmith/pointwise/walk.h"

namespace opsmith::detail::pointwise {

// Where a pack lies. Only its first `count` elements exist.
template <class I>
struct Place {
  const Track<I>& track;
  I offset;
  DType dtype;
  int count;

  template <class T>
  __device__ T* at(int element = 0) const {
    const I units = offset + element * track.pack_stride;
    return reinterpret_cast<T*>(track.origin +
                                (sizeof(I) == 8 ? units : std::uint64_t{units} * track.unit));
  }
};

template <class Lane, int V, bool Unaligned>
struct Pack {
  using Bits = std::conditional_t<sizeof(Lane) == 8, std::uint64_t, std::uint32_t>;

  Lane values[V];
  Bits words[V];  // as loaded: a vector, or else an element in each

  // Starts the loads. Nothing here waits for them, so those of all inputs overlap.
  // Missing elements repeat the first, so the op sees only real values.
  __device__ __forceinline__ void request(const auto& place) {
    if constexpr (sizeof(Lane) == 4) {
      using Narrow = std::conditional_t<std::is_same_v<Lane, float>, std::uint16_t, std::uint8_t>;
      if (place.dtype != DType::float32 && place.dtype != DType::int32) return fetch<Narrow>(place);
    }
    fetch<Bits>(place);
  }

  // Converts what was loaded.
  __device__ __forceinline__ void receive(const auto& place) {
    with_storage<Lane>(place.dtype, [&]<class T>(T) {
      const auto convert = [](Bits bits) {
        T value;
        std::memcpy(&value, &bits, sizeof(T));
        return static_cast<Lane>(value);
      };
      const auto unpack = [&](const auto& vector) {
        constexpr int per_word = sizeof(Bits) / sizeof(T);
        OP_UNROLL
        for (int i = 0; i < V; ++i)
          values[i] = convert(vector[i / per_word] >> i % per_word * sizeof(T) * 8);
      };
      if (is_vector(place)) {
        unpack(words);
      } else if (is_unaligned<T>(place)) {
        unpack(realigned(reinterpret_cast<std::uintptr_t>(place.template at<T>())).values);
      } else if (is_uniform(place)) {
        OP_UNROLL
        for (int i = 0; i < V; ++i) values[i] = convert(words[0]);
      } else {
        OP_UNROLL
        for (int i = 0; i < V; ++i) values[i] = convert(words[i]);
      }
    });
  }

  __device__ __forceinline__ void store(const auto& place) const {
    with_storage<Lane>(place.dtype, [&]<class T>(T) {
      Vector<T, V> vector;
      OP_UNROLL
      for (int i = 0; i < V; ++i) vector.values[i] = static_cast<T>(values[i]);
      if (is_vector(place)) {
        *place.template at<Vector<T, V>>() = vector;
        return;
      }
      OP_UNROLL
      for (int i = 0; i < V; ++i) {
        if (i < place.count) *place.template at<T>(i) = vector.values[i];
      }
    });
  }

  __device__ __forceinline__ Vector<Lane, V> as_vector() const {
    Vector<Lane, V> vector;
    std::memcpy(vector.values, values, sizeof(values));
    return vector;
  }

 private:
  static __device__ bool is_vector(const auto& place) {
    return V > 1 && place.track.access == Access::vector && place.count == V;
  }

  template <class T, class Place>
  static __device__ bool is_unaligned(const Place& place) {
    return Unaligned && sizeof(T) == 2 && place.track.access == Access::unaligned;
  }

  // The pack that starts at `address`, out of the two vectors around it.
  __device__ __forceinline__ Vector<Bits, V> realigned([[maybe_unused]] unsigned address) const {
    Vector<Bits, V> moved{};
    if constexpr (Unaligned && sizeof(Bits) == 4) {
      auto& out = moved.values;
      OP_UNROLL
      for (int i = 0; i < 6; ++i) out[i] = address & 8 ? words[i + 2] : words[i];
      OP_UNROLL
      for (int i = 0; i < 5; ++i) out[i] = address & 4 ? out[i + 1] : out[i];
      OP_UNROLL
      for (int i = 0; i < 4; ++i) out[i] = __funnelshift_r(out[i], out[i + 1], address * 8);
    }
    return moved;
  }

  static __device__ bool is_uniform(const auto& place) {
    return place.track.access == Access::none || place.track.access == Access::repeated;
  }

  template <class T, class Place>
  __device__ __forceinline__ void fetch(const Place& place) {
    OP_UNROLL
    for (Bits& word : words) word = 0;
    if (is_vector(place)) {
      if constexpr (sizeof(T) * V < sizeof(Bits)) {
        words[0] = *place.template at<std::conditional_t<sizeof(T) * V == 2, std::uint16_t, T>>();
      } else {
        constexpr int count = sizeof(T) * V / sizeof(Bits);
        const auto vector = *place.template at<Vector<Bits, count>>();
        OP_UNROLL
        for (int i = 0; i < count; ++i) words[i] = vector.values[i];
      }
    } else if (is_unaligned<T>(place)) {
      const auto* start = reinterpret_cast<const char*>(place.template at<T>());
      const auto* around = reinterpret_cast<const Vector<Bits, cdiv(V, 2)>*>(
          start - reinterpret_cast<std::uintptr_t>(start) % 16);
      const auto low = around[0], high = around[1];
      OP_UNROLL
      for (int i = 0; i < V / 2; ++i) words[i] = low.values[i], words[V / 2 + i] = high.values[i];
    } else if (is_uniform(place)) {
      words[0] = place.track.access == Access::none ? 0 : *place.template at<T>();
    } else {
      OP_UNROLL
      for (int i = 0; i < V; ++i) words[i] = *place.template at<T>(i < place.count ? i : 0);
    }
  }
};

// A backward kernel has no registers to spare for it.
template <class K, int V>
constexpr bool kReadsUnaligned = V == 8 && !K::kGradients;

// A pack for each slot of a kernel, from `S` on.
template <class K, int V, int S = 0>
struct Packs : Packs<K, V, S + 1> {
  Pack<typename K::template LaneOf<S>, V, kReadsUnaligned<K, V>> pack{};
};
template <class K, int V, int S>
  requires(S == K::kSlots)
struct Packs<K, V, S> {};

template <int S, class K, int V>
__device__ __forceinline__ auto& pack_of(Packs<K, V>& packs) {
  return static_cast<Packs<K, V, S>&>(packs).pack;
}

}  // namespace opsmith::detail::pointwise
