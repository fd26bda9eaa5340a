#include "opsmith/host/layout.h"

#include <algorithm>

namespace opsmith::detail {

Index numel(std::span<const Index> shape) {
  Index count = 1;
  for (Index size : shape) count *= size;
  return count;
}

Shape broadcast_shape(std::span<const Buffer> buffers) {
  int rank = 0;
  for (const Buffer& buffer : buffers) rank = std::max(rank, buffer.rank);
  Shape shape(rank, 1);
  for (const Buffer& buffer : buffers) {
    for (int dim = 0; dim < buffer.rank; ++dim) {
      Index& size = shape[rank - buffer.rank + dim];
      if (size == 1) size = buffer.sizes[dim];
    }
  }
  return shape;
}

Order stride_order(const Shape& shape, std::span<const Buffer> buffers) {
  // Positive if dimension a lies outside b, negative if inside, and 0 if no buffer tells.
  const auto compare = [&](int a, int b) {
    for (const Buffer& buffer : buffers) {
      const Index stride_a = broadcast_stride(buffer, a, shape.size());
      const Index stride_b = broadcast_stride(buffer, b, shape.size());
      if (stride_a != 0 && stride_b != 0 && stride_a != stride_b)
        return stride_a > stride_b ? 1 : -1;
    }
    return 0;
  };
  Order order = fixed_order(static_cast<int>(shape.size()), Layout::row_major);
  for (int i = 1; i < static_cast<int>(order.size()); ++i) {
    for (int moving = i, other = i - 1; other >= 0; --other) {
      const int outside = compare(order[other], order[moving]);
      if (outside < 0) break;
      if (outside == 0) continue;
      std::swap(order[other], order[moving]);
      moving = other;
    }
  }
  return order;
}

Order fixed_order(int rank, Layout layout) {
  Order order(rank);
  for (int i = 0; i < rank; ++i) order[i] = rank - 1 - i;
  if (layout == Layout::channels_last && (rank == 4 || rank == 5)) {
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  }
  return order;
}

Order trailing_order(const Order& order, int rank) {
  const int dropped = static_cast<int>(order.size()) - rank;
  Order kept;
  kept.reserve(rank);
  for (int dim : order) {
    if (dim >= dropped) kept.push_back(dim - dropped);
  }
  return kept;
}

Shape dense_strides(std::span<const Index> shape, const Order& order) {
  Shape strides(shape.size());
  Index stride = 1;
  for (int dim : order) {
    strides[dim] = stride;
    stride *= std::max<Index>(shape[dim], 1);
  }
  return strides;
}

bool is_dense(const Buffer& buffer, const Order& order) {
  Index stride = 1;
  for (int dim : order) {
    if (buffer.sizes[dim] > 1 && buffer.strides[dim] != stride) return false;
    stride *= std::max<Index>(buffer.sizes[dim], 1);
  }
  return true;
}

bool is_foldable(const Buffer& buffer, int dims) {
  std::optional<Index> expected;
  for (int dim = dims - 1; dim >= 0; --dim) {
    if (buffer.sizes[dim] == 1) continue;
    if (expected && buffer.strides[dim] != *expected) return buffer.numel() == 0;
    expected = buffer.strides[dim] * buffer.sizes[dim];
  }
  return true;
}

std::optional<Transposition> as_transposition(const Buffer& tensor, const Order& order) {
  // Dimensions that are neighbours in both orders merge.
  Shape sizes, strides;
  for (int dim : order) {
    if (tensor.sizes[dim] == 1) continue;
    if (!sizes.empty() && tensor.strides[dim] == strides.back() * sizes.back()) {
      sizes.back() *= tensor.sizes[dim];
    } else {
      sizes.push_back(tensor.sizes[dim]);
      strides.push_back(tensor.strides[dim]);
    }
  }
  if (sizes.size() == 2) sizes.push_back(1), strides.push_back(sizes[0] * sizes[1]);
  if (sizes.size() != 3 || numel(sizes) == 0 || strides != Shape{sizes[1], 1, sizes[0] * sizes[1]})
    return std::nullopt;
  return Transposition{.batch = sizes[2], .rows = sizes[0], .columns = sizes[1]};
}

}  // namespace opsmith::detail
