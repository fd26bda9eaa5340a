// What an op's answers say of its tensors. The binding and the kernels both read it.
#pragma once

#include <initializer_list>

#include "opsmith/base.h"

namespace opsmith::detail {

enum class DType : std::uint8_t { float16, bfloat16, float32, float64, int32, int64, boolean };

// `real` is the call's floating dtype, and `acc` the one that it computes in.
enum class Element : std::uint8_t { real, acc, int32, int64, boolean };

enum class Layout : std::uint8_t { automatic, row_major, channels_last };

// An op and its derivatives. The last two are the tangents of `backward` and of `tangent`.
enum class Pass : std::uint8_t { forward, backward, tangent, backward_tangent, tangent_tangent };

constexpr bool writes_gradients(Pass pass) {
  return pass == Pass::backward || pass == Pass::backward_tangent;
}

constexpr bool is_floating(Element element) { return element <= Element::acc; }

constexpr int size_of(DType dtype) {
  constexpr int sizes[] = {2, 2, 4, 8, 4, 8, 1};
  return sizes[static_cast<int>(dtype)];
}

constexpr DType compute_dtype(DType dtype) {
  return dtype == DType::float64 ? DType::float64 : DType::float32;
}

// The dtype of a tensor in a call whose floating dtype is `call`.
constexpr DType dtype_in_call(Element element, DType call) {
  switch (element) {
    case Element::real: return call;
    case Element::acc: return compute_dtype(call);
    case Element::int32: return DType::int32;
    case Element::int64: return DType::int64;
    default: return DType::boolean;
  }
}

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (DType dtype : dtypes) bits_ |= 1u << static_cast<int>(dtype);
  }
  constexpr bool has(DType dtype) const { return bits_ >> static_cast<int>(dtype) & 1; }
  constexpr bool has_16_bit() const { return has(DType::float16) || has(DType::bfloat16); }

 private:
  unsigned bits_ = 0;
};

struct TensorSpec {
  const char* name;
  Element element;
  Layout layout;
  bool differentiable = false;
  bool optional = false;
  // The rest is for tensors with a declared shape.
  const char* shape = "";
  int rank = 0;           // without the batch dimensions
  bool batched = false;   // its shape starts with ...
  bool gathered = false;  // an output of which each thread computes one element

  constexpr int kernel_rank() const { return rank + batched; }
};

struct Declaration {
  const char* package;
  const char* name;
  const TensorSpec* tensors;  // inputs, then outputs
  int inputs;
  int outputs;
  DTypeSet dtypes;
  bool contiguous;
  bool aten = false;
};

}  // namespace opsmith::detail
