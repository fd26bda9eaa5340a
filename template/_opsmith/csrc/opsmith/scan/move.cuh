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
        end_(within(route.end - first)),
        is_dense_(W * sizeof(Lane) % kMostPackBytes == 0 && route.pack_bytes == sizeof(Lane) &&
                  (route.entry_bytes | (route.components > 1) * route.column_bytes) %
                          kMostPackBytes ==
                      0) {}

  // Also asks the L2 cache for the pack that lies `ahead` entries on, in the next tile.
  __device__ __forceinline__ void load(int ahead) const {
    constexpr int kInFlight = 4;
    const Index to_next = ahead * route_.entry_stride;
    for (unsigned number = threadIdx.x * W; number < route_.elements;
         number += kInFlight * blockDim.x * W) {
      Pack packs[kInFlight];
      Loaded loaded[kInFlight];
      OP_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        const Pack pack = packs[i] = find(number + i * blockDim.x * W);
        if (pack.exists && has(pack.entry))
          loaded[i] = *reinterpret_cast<const Loaded*>(pack.address);
        if (pack.exists && ahead != 0 && has(pack.entry + ahead))
          asm volatile("prefetch.global.L2 [%0];" ::"l"(pack.address + to_next));
      }
      OP_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (packs[i].exists && has(packs[i].entry)) unpack(loaded[i], packs[i].at);
      }
    }
  }

  __device__ __forceinline__ void store() const {
#pragma unroll 2
    for (unsigned number = threadIdx.x * W; number < route_.elements; number += blockDim.x * W) {
      const Pack pack = find(number);
      if (!pack.exists || !has(pack.entry)) continue;
      Vector<Lane, W> lanes;
      if (is_dense_) {
        lanes = *in_tile<Vector<Lane, W>>(pack.at);
      } else {
        OP_UNROLL
        for (int i = 0; i < W; ++i)
          lanes.values[i] = *in_tile<Lane>(pack.at + i * route_.pack_bytes);
      }
      store_pack(pack.address, packed<T, W>(lanes.values));
    }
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

  __device__ __forceinline__ bool has(int entry) const { return entry >= begin_ && entry < end_; }

  __device__ __forceinline__ Pack find(unsigned number) const {
    const int entry = route_.entry.of(number), column = route_.column.of(number);
    const int component = route_.component.of(number);
    const Index start = in_tile<Index>(route_.offsets_at)[column];
    return {data_ + start + entry * route_.entry_stride + component * route_.component_stride,
            route_.at + route_.pack_at + entry * route_.entry_bytes + column * route_.column_bytes +
                component * int{sizeof(Lane)},
            entry, number < route_.elements && start >= 0 && component < route_.components};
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
  const int begin_, end_;
  const bool is_dense_;  // a pack is one aligned piece of the tile too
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
