// Shapes and memory order. The fake kernels follow the same rules, in _opsmith/layout.py.
#pragma once

#include <optional>
#include <span>

#include "opsmith/core/launch.h"

namespace opsmith::detail {

using Shape = std::vector<Index>;

// A tensor's dimensions, from the innermost in memory to the outermost.
using Order = std::vector<int>;

Index numel(std::span<const Index> shape);

// The shape that the buffers broadcast to, supposing that they do.
Shape broadcast_shape(std::span<const Buffer> buffers);

// A buffer's stride along one dimension of a broadcast shape of `rank` dimensions.
inline Index broadcast_stride(const Buffer& buffer, int dim, std::size_t rank) {
  const int own = dim - (static_cast<int>(rank) - buffer.rank);
  return own < 0 || buffer.sizes[own] == 1 ? 0 : buffer.strides[own];
}

// The order that built-in ops give a result: the first buffer to tell two dimensions apart decides.
Order stride_order(const Shape& shape, std::span<const Buffer> buffers);

// Row-major, or channels-last for ranks 4 and 5.
Order fixed_order(int rank, Layout layout);

// The part of `order` that concerns its last `rank` dimensions.
Order trailing_order(const Order& order, int rank);

Shape dense_strides(std::span<const Index> shape, const Order& order);

bool is_dense(const Buffer& buffer, const Order& order);

// Whether the first `dims` dimensions can be viewed as one.
bool is_foldable(const Buffer& buffer, int dims);

// The copy that makes a tensor dense in `order`, if it is a batch of transposes.
std::optional<Transposition> as_transposition(const Buffer& tensor, const Order& order);

}  // namespace opsmith::detail
