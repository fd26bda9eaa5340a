// Which elements of which row a GPU thread holds, and where they lie in a tensor.
#pragma once

#include "opsmith/rowwise/grid.h"

namespace opsmith::detail::rowwise {

// A thread's elements of one chunk of a row: up to `Most`, in accesses of `kWidth`. With 32 lanes
// and accesses of 4, lane 1 has the elements 4 to 7, 132 to 135, and so on. A load past the row's
// end repeats the last that exists, so the op sees only real values.
template <Access A, int Most>
struct SpanOf {
  static constexpr Access kAccess = A;
  static constexpr int kWidth = width_of(A), kMost = Most;
  using Position = std::conditional_t<A == Access::any, Index, unsigned>;

  Position first = 0;  // 0 if it has none
  int count = 0;
  unsigned last_access = 0;

  static __device__ __forceinline__ SpanOf whole(const Grid& grid, Position first) {
    return {first, int(grid.elements), grid.elements / kWidth - 1};
  }

  // In the last chunk. `start` is where the thread's elements begin in each.
  static __device__ __forceinline__ SpanOf at_end(const Grid& grid, unsigned start) {
    const Position first = Position(grid.last_chunk) * Position(grid.chunk_length) + start;
    if (first >= Position(grid.length)) return {};
    const Position rest = Position(grid.length) - first;
    unsigned more = (rest < grid.piece ? rest : grid.piece) - 1;
    take_remainder(more, grid.spacing);
    return {first, int(more + 1) * kWidth, more};
  }

  // Calls body(i) for every `Step`th element. Where no thread has more than a half or three
  // quarters of them, the rest are skipped. Shorter runs would not pay for their branches.
  template <int Step = 1, class Body>
  static __device__ __forceinline__ void for_each(const Grid& grid, const Body& body) {
    OP_UNROLL
    for (int i = 0; i < Most; i += Step) {
      if (Most >= 16 && (i == Most / 2 || i == Most / 4 * 3) && i >= grid.elements) break;
      body(i);
    }
  }

  __device__ __forceinline__ bool has(int i) const { return i / kWidth * kWidth < count; }
  __device__ __forceinline__ unsigned access(int i) const {
    return ::min(unsigned(i / kWidth), last_access);
  }
  __device__ __forceinline__ Position position(const Grid& grid, int i) const {
    return first + (access(i) * grid.spacing.divisor + i % kWidth);
  }
};

// A row, by its three coordinates.
struct Place {
  unsigned coordinates[3];

  __device__ __forceinline__ Place(const Grid& grid, unsigned row) {
    coordinates[0] = take_remainder(row, grid.counts[0]);
    coordinates[1] = take_remainder(row, grid.counts[1]);
    coordinates[2] = row;
  }
};

// pointer + count. Left to itself, nvcc takes up to four instructions for it.
template <class T>
__device__ __forceinline__ T* advanced(T* pointer, unsigned count) {
  auto address = reinterpret_cast<std::uintptr_t>(pointer);
  asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(address) : "r"(count), "n"(sizeof(T)));
  return static_cast<T*>(__cvta_global_to_generic(address));
}

template <class T>
__device__ __forceinline__ T* advanced(T* pointer, Index count) {
  __builtin_assume(__isGlobal(pointer));
  return pointer + count;
}

// Where a span starts in one tensor. Both numbers count accesses of the span's width.
template <class Span>
struct Cursor {
  using Position = typename Span::Position;

  Position offset, step;

  __device__ __forceinline__ Cursor(const Grid& grid, const Track& track, const Place& place,
                                    Position position) {
    const Position stride = Span::kWidth > 1 ? 1 : track.stride;
    offset = position / Span::kWidth * stride;
    step = grid.lanes.divisor * stride;
    OP_UNROLL
    for (int dim = 0; dim < 3; ++dim)
      offset += place.coordinates[dim] * Position(track.row_strides[dim]);
  }

  // A T is one access.
  template <class T>
  __device__ __forceinline__ T* in(const Track& track) const {
    return advanced(reinterpret_cast<T*>(track.data), offset);
  }
};

}  // namespace opsmith::detail::rowwise
