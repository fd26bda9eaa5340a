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

// Nothing if memory runs out.
MaybeTensor allocate(const Shape& shape, const Order& order, DType dtype, Device device);

inline bool is_floating(DType dtype) { return dtype <= DType::float64; }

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
