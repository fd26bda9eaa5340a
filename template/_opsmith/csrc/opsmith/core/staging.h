// Copies between a tensor and the dense arrays on which an op's CPU loop runs.
#pragma once

#include <algorithm>

#include "opsmith/core/storage.h"
#include "opsmith/core/vectorise.h"

namespace opsmith::detail {

// A cache line. A tile's memory is an array of them.
struct alignas(64) Line {
  char bytes[64];
};

// Calls body(Stored{}, Lane{}) with a dtype's type in memory and in the op's loop.
template <class Body>
void with_types(DType dtype, const Body& body) {
  static_for<kDTypeCount>([&](auto index) {
    using Row = DTypeRow<decltype(index)::value>;
    using Lane = typename Row::Lane;
    if constexpr (Row::value == Row::kHeldAs) {
      if (compute_dtype(dtype) == Row::value)
        with_storage<Lane>(dtype, [&](auto stored) { body(stored, Lane{}); });
    }
  });
}

// Calls body(first) for each four of `count`, which is at least 4. The last may overlap the one
// before.
template <class Body>
OP_FN void for_fours(Index count, const Body& body) {
  for (Index first = 0; first < count - 4; first += 4) body(first);
  body(count - 4);
}

// to[column][row] = from[row][column], in blocks of 4 by 4. Both sizes are at least that.
inline void transpose(float* to, Index to_pitch, const float* from, Index from_pitch, Index columns,
                      Index rows) {
  typedef float Four __attribute__((vector_size(16), aligned(4)));
  const auto block = [&](Index row, Index column) {
    const auto line = [&](int i) -> Four {
      return *reinterpret_cast<const Four*>(from + (row + i) * from_pitch + column);
    };
    const Four a = line(0), b = line(1), c = line(2), d = line(3);
    const Four ab[] = {{a[0], b[0], a[1], b[1]}, {a[2], b[2], a[3], b[3]}};
    const Four cd[] = {{c[0], d[0], c[1], d[1]}, {c[2], d[2], c[3], d[3]}};
    static_for<4>([&](auto i) {
      constexpr int half = i / 2, at = i % 2 * 2;
      *reinterpret_cast<Four*>(to + (column + i) * to_pitch + row) =
          Four{ab[half][at], ab[half][at + 1], cd[half][at], cd[half][at + 1]};
    });
  };
  // Lines that lie far apart may share a set of the cache, so four of them are finished at a time.
  if (std::abs(from_pitch) > std::abs(to_pitch)) {
    for_fours(rows,
              [&](Index row) { for_fours(columns, [&](Index column) { block(row, column); }); });
  } else {
    for_fours(columns,
              [&](Index column) { for_fours(rows, [&](Index row) { block(row, column); }); });
  }
}

// Copies and converts a tile. Strides count elements.
template <class To, class From>
void copy_tile(To* to, Index to_column, Index to_row, const From* from, Index from_column,
               Index from_row, Index columns, Index rows) {
  if (to_column == 1 && (from_column == 0 || from_column == 1)) {
    return vectorised([=] {
      for (Index row = 0; row < rows; ++row) {
        To* __restrict target = to + row * to_row;
        const From* __restrict source = from + row * from_row;
        if (from_column == 0) {
          std::fill_n(target, columns, static_cast<To>(*source));
        } else {
          for (Index i = 0; i < columns; ++i) target[i] = static_cast<To>(source[i]);
        }
      }
    });
  }
  if constexpr (std::is_same_v<To, float> && std::is_same_v<From, float>) {
    if (std::min(columns, rows) >= 4 && to_row == 1 && from_column == 1)
      return transpose(to, to_column, from, from_row, columns, rows);
    if (std::min(columns, rows) >= 4 && to_column == 1 && from_row == 1)
      return transpose(to, to_row, from, from_column, rows, columns);
  }
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; i < columns; ++i) {
      to[row * to_row + i * to_column] = static_cast<To>(from[row * from_row + i * from_column]);
    }
  }
}

// Adds up `count` blocks of `width` values into the first, by halves.
inline void fold(double* values, Index count, Index width) {
  for (; count > 1; count = cdiv(count, 2)) {
    const double* upper = values + cdiv(count, 2) * width;
    OP_SIMD
    for (Index i = 0; i < count / 2 * width; ++i) values[i] += upper[i];
  }
}

}  // namespace opsmith::detail
