// A GPU thread's V elements of one tensor, and their loads and stores.
#pragma once

#include <cstring>

#include "opsmith/dtypes.h"
#include "opsmith/pointwise/walk.h"

namespace opsmith::detail::pointwise {

template <class T, int V>
struct alignas(sizeof(T) * V < 16 ? sizeof(T) * V : 16) Vector {
  T values[V];
};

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

template <class Lane, int V>
struct Pack {
  Lane values[V];

  // Starts a vector load. Nothing here waits for it, so the loads of all inputs overlap.
  __device__ __forceinline__ void request(const auto& place) {
    if (!is_vector(place)) return;
    if constexpr (sizeof(Lane) == 4) {
      using Narrow = std::conditional_t<std::is_same_v<Lane, float>, std::uint16_t, std::uint8_t>;
      if (place.dtype != DType::float32 && place.dtype != DType::int32) return fetch<Narrow>(place);
    }
    fetch<Lane>(place);
  }

  // Finishes the load. Missing elements repeat the first, so the op sees only real values.
  __device__ __forceinline__ void receive(const auto& place) {
    with_storage<Lane>(place.dtype, [&]<class T>(T) {
      if (is_vector(place)) {
        Vector<T, V> vector;
        std::memcpy(&vector, values, sizeof(vector));
        OP_UNROLL
        for (int i = 0; i < V; ++i) values[i] = static_cast<Lane>(vector.values[i]);
        return;
      }
      const auto load = [&](int i) { return static_cast<Lane>(*place.template at<T>(i)); };
      if (place.track.access == Access::none || place.track.access == Access::repeated) {
        const Lane value = place.track.access == Access::none ? Lane{} : load(0);
        OP_UNROLL
        for (int i = 0; i < V; ++i) values[i] = value;
        return;
      }
      OP_UNROLL
      for (int i = 0; i < V; ++i) values[i] = load(i < place.count ? i : 0);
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

 private:
  static __device__ bool is_vector(const auto& place) {
    return V > 1 && place.track.access == Access::vector && place.count == V;
  }

  template <class T>
  __device__ __forceinline__ void fetch(const auto& place) {
    const Vector<T, V> vector = *place.template at<Vector<T, V>>();
    std::memcpy(values, &vector, sizeof(vector));
  }
};

// A pack for each slot of a kernel, from `S` on.
template <class K, int V, int S = 0>
struct Packs : Packs<K, V, S + 1> {
  Pack<typename K::template LaneOf<S>, V> pack{};
};
template <class K, int V, int S>
  requires(S == K::kSlots)
struct Packs<K, V, S> {};

template <int S, class K, int V>
__device__ __forceinline__ auto& pack_of(Packs<K, V>& packs) {
  return static_cast<Packs<K, V, S>&>(packs).pack;
}

}  // namespace opsmith::detail::pointwise
