// Copies between a tensor and the dense arrays on which an op's CPU loop runs.
#pragma once

#include <algorithm>

#include "opsmith/core/storage.h"
#include "opsmith/core/vectorise.h"

namespace opsmith::detail {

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
