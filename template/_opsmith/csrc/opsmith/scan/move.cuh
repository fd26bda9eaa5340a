// Moves a track's part of a tile between global and shared memory. The whole block takes part.
#pragma once

#include "opsmith/core/words.cuh"
#include "opsmith/scan/blocks.h"

namespace opsmith::detail::scan {

template <class T>
__device__ __forceinline__ T* in_tile(int at) {
  extern __shared__ Vector<char, 16> tile[];
  return reinterpret_cast<T*>(reinterpret_cast<char*>(tile) + at);
}

// Moves packs of W elements, which global memory holds as T and the tile as Lane.
template <class T, class Lane, int W>
class Mover {
 public:
  __device__ __forceinline__ Mover(const Route& route, Index first)
      : route_(route),
        data_(reinterpret_cast<T*>(route.data) + first * route.entry_stride + route.pack_offset),
        begin_(within(route.begin - first)),
        count_(within(route.end - first) - begin_),
        is_dense_(W * sizeof(Lane) % kMostPackBytes == 0 && route.pack_bytes == sizeof(Lane) &&
                  (route.entry_bytes | (route.components > 1) * route.column_bytes) %
                          kMostPackBytes ==
                      0) {}

  // Also asks the L2 cache for the pack that lies `ahead` entries on, in the next tile.
  __device__ __forceinline__ void load(int ahead) const {
    const Index to_next = ahead * route_.entry_stride;
    for_packs<4>([&](const Pack(&packs)[4]) {
      Loaded loaded[4];
      OP_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Pack& pack = packs[i];
        __builtin_assume(__isGlobal(pack.address));
        if (pack.exists && has(pack.entry))
          loaded[i] = *reinterpret_cast<const Loaded*>(pack.address);
        if (pack.exists && ahead != 0 && has(pack.entry + ahead))
          asm volatile("prefetch.global.L2 [%0];" ::"l"(pack.address + to_next));
      }
      OP_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (packs[i].exists && has(packs[i].entry)) unpack(loaded[i], packs[i].at);
      }
    });
  }

  __device__ __forceinline__ void store() const {
    for_packs<1>([&](const Pack(&packs)[1]) {
      const Pack& pack = packs[0];
      if (!pack.exists || !has(pack.entry)) return;
      Vector<Lane, W> lanes;
      if (is_dense_) {
        lanes = *in_tile<Vector<Lane, W>>(pack.at);
      } else {
        OP_UNROLL
        for (int i = 0; i < W; ++i)
          lanes.values[i] = *in_tile<Lane>(pack.at + i * route_.pack_bytes);
      }
      store_pack(pack.address, packed<T, W>(lanes.values));
    });
  }

 private:
  using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  using Loaded = std::conditional_t<W == 1, T, Vector<Word, cdiv(sizeof(T) * W, sizeof(Word))>>;

  struct Pack {
    T* address;
    int at, entry;
    bool exists;  // its row and its component do
  };

  // An entry's number from the tile's first, cut to a range that holds the next tile too.
  static __device__ __forceinline__ int within(Index entry) {
    return entry < -1024 ? -1024 : entry > 1024 ? 1024 : entry;
  }

  __device__ __forceinline__ bool has(int entry) const {
    return unsigned(entry - begin_) < unsigned(count_);
  }

  // An element's place, but for where its row starts. It is linear in the bits of its number.
  struct Place {
    Index offset;
    int at, entry, column, component;

    __device__ __forceinline__ Place(const Route& route, unsigned number)
        : entry(route.entry.of(number)),
          column(route.column.of(number)),
          component(route.component.of(number)) {
      offset = entry * route.entry_stride + component * route.component_stride;
      at = entry * route.entry_bytes + column * route.column_bytes + component * int{sizeof(Lane)};
    }

    __device__ __forceinline__ void operator+=(const Place& other) {
      offset += other.offset, at += other.at;
      entry += other.entry, column += other.column, component += other.component;
    }
  };

  // Calls body(packs) with Count of this thread's packs at a time. From one to the next only the
  // outermost coordinate changes, so each takes just a few additions.
  template <int Count, class Body>
  __device__ __forceinline__ void for_packs(const Body& body) const {
    const unsigned each = blockDim.x * W,
                   stride = each > route_.inner_elements ? each : route_.inner_elements;
    const Place step(route_, stride);
    const Index* starts = in_tile<Index>(route_.offsets_at);
    for (unsigned first = threadIdx.x * W; first < stride; first += each) {
      Place place(route_, first);
      place.at += route_.at + route_.pack_at;
      OP_NO_UNROLL
      for (unsigned number = first; number < route_.elements;) {
        Pack packs[Count];
        OP_UNROLL
        for (int i = 0; i < Count; ++i, number += stride, place += step) {
          const bool exists = number < route_.elements && place.component < route_.components;
          const Index start = exists ? starts[place.column] : -1;
          packs[i] = {data_ + (start + place.offset), place.at, place.entry, start >= 0};
        }
        body(packs);
      }
    }
  }

  __device__ __forceinline__ void unpack(const Loaded& loaded, int at) const {
    if constexpr (W == 1) {
      *in_tile<Lane>(at) = static_cast<Lane>(loaded);
    } else {
      Vector<Lane, W> lanes;
      OP_UNROLL
      for (int i = 0; i < W; ++i) lanes.values[i] = unpacked<Lane, T>(loaded.values, i);
      if (is_dense_) {
        *in_tile<Vector<Lane, W>>(at) = lanes;
      } else {
        OP_UNROLL
        for (int i = 0; i < W; ++i) *in_tile<Lane>(at + i * route_.pack_bytes) = lanes.values[i];
      }
    }
  }

  const Route route_;  // a copy, which no store to the tile can change
  T* const data_;
  const int begin_, count_;  // of the entries that exist
  const bool is_dense_;      // a pack is one aligned piece of the tile too
};

// Moves the entries from `first` on. It is not inlined, since all kernels of an op share it.
static __device__ __noinline__ void move_tile(const Route& route, Index first, int direction,
                                              bool out) {
  const auto move = [&]<class T, class Lane, int W>(T, Lane, Slot<W>) {
    const Mover<T, Lane, W> mover(route, first);
    out ? mover.store() : mover.load(direction * route.ahead);
  };
  static_for<kDTypeCount>([&](auto index) {
    using Row = DTypeRow<index>;
    using T = std::conditional_t<Row::value == DType::boolean, std::uint8_t, Stored<Row::value>>;
    if (route.dtype != Row::value) return;
    route.width == 1 ? move(T{}, typename Row::Lane{}, Slot<1>{})
                     : move(T{}, typename Row::Lane{}, Slot<pack_width(sizeof(T))>{});
  });
}

}  // namespace opsmith::detail::scan
