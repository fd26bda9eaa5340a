// The few things that bindings do with tensors, through torch's stable ABI.
#pragma once

#include <torch/csrc/stable/tensor.h>

#include <optional>
#include <sstream>

#include "opsmith/host/layout.h"

namespace opsmith::detail {

using torch::headeronly::ScalarType;
using torch::stable::Tensor;
using MaybeTensor = std::optional<Tensor>;

struct Device {
  std::int32_t type;
  std::int32_t index;
  bool operator==(const Device&) const = default;
};

Device device_of(const Tensor& tensor);
std::optional<DType> dtype_of(const Tensor& tensor);
Shape shape_of(const Tensor& tensor);

// Only the sizes and strides, which point into `tensor`.
Buffer geometry_of(const MaybeTensor& tensor);

Buffer buffer_of(const MaybeTensor& tensor);

// The tensor that a buffer belongs to, with the buffer's start, sizes and strides.
Tensor view_as(const Buffer& buffer);

// Nothing if that fails.
MaybeTensor allocate(const Shape& shape, const Order& order, DType dtype, Device device);

// After allocate() has failed, throws torch's own error for that allocation, if it fails again.
void throw_allocation_error(const Shape& shape, DType dtype, Device device);

// Whether the tensor's storage holds all its elements. FSDP, for one, shrinks a storage to free it.
bool has_storage(const Tensor& tensor);

// Names for messages, as Python prints them.
std::string describe(DType dtype);
std::string describe(ScalarType type);
std::string describe(Device device);
std::string describe(const Shape& shape);

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

}  // namespace opsmith::detail
