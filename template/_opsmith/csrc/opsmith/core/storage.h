// The C++ type of each dtype. The 16-bit ones come from CUDA on the GPU and from torch on the CPU.
#pragma once

#if defined(__CUDACC__)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#else
#include <torch/headeronly/util/BFloat16.h>
#include <torch/headeronly/util/Half.h>
#endif

#include "opsmith/core/dtypes.h"

namespace opsmith {

#if defined(__CUDACC__)
using Half = __half;
using BFloat16 = __nv_bfloat16;
#else
using Half = torch::headeronly::Half;
using BFloat16 = torch::headeronly::BFloat16;
#endif

// The type to compute and sum in: float, or double in a float64 call.
template <class T>
using Acc = std::conditional_t<std::is_same_v<std::remove_const_t<T>, double>, double, float>;

namespace detail {

template <DType D>
struct StoredType;
#define OPSMITH_ROW(name, python, scalar, stored, ...) \
  template <>                                          \
  struct StoredType<DType::name> {                     \
    using type = stored;                               \
  };
OPSMITH_DTYPES(OPSMITH_ROW)
#undef OPSMITH_ROW

template <DType D>
using Stored = typename StoredType<D>::type;

// Row I of the table, as constants that device code can use too.
template <int I>
struct DTypeRow {
  static constexpr DType value = kDTypes[I].dtype;
  static constexpr DType kHeldAs = kDTypes[I].held_as;
  using Lane = Stored<kHeldAs>;
};

// Calls body(row) with the DTypeRow of each dtype that the op is built for.
template <class Glue, class Body>
void for_each_dtype(const Body& body) {
  static_for<kDTypeCount>([&](auto index) {
    using Row = DTypeRow<decltype(index)::value>;
    constexpr bool built = Glue::kOp.dtypes.has(Row::value);
    if constexpr (built) body(Row{});
  });
}

// Calls body(T{}), for the type T in which `dtype` stores a value that is held as a Lane.
// A bool is given as a byte, whose loops vectorise.
#if defined(__CUDACC__)
#pragma nv_exec_check_disable  // so that host code may pass a body that runs only there
#endif
template <class Lane, int I = 0, class Body>
OP_FN void with_storage(DType dtype, const Body& body) {
  if constexpr (I == kDTypeCount) {
    body(Lane{});
  } else {
    using Row = DTypeRow<I>;
    using T = Stored<Row::value>;
    if constexpr (std::is_same_v<typename Row::Lane, Lane> && !std::is_same_v<T, Lane>) {
      if (dtype == Row::value)
        return body(std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>{});
    }
    with_storage<Lane, I + 1>(dtype, body);
  }
}

}  // namespace detail
}  // namespace opsmith
