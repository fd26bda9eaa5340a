// The C++ type of each dtype. The 16-bit ones come from CUDA on the GPU and from torch on the CPU.
#pragma once

#if defined(__CUDACC__)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#else
#include <torch/headeronly/util/BFloat16.h>
#include <torch/headeronly/util/Half.h>
#endif

#include <tuple>

#include "opsmith/declaration.h"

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
using Stored =
    std::tuple_element_t<static_cast<int>(D),
                         std::tuple<Half, BFloat16, float, double, std::int32_t, Index, bool>>;

// Calls body(T{}), for the type T in which `dtype` stores a value that is computed as a Lane.
#if defined(__CUDACC__)
#pragma nv_exec_check_disable  // so that host code may pass a body that runs only there
#endif
template <class Lane, class Body>
OP_FN void with_storage(DType dtype, const Body& body) {
  if constexpr (std::is_same_v<Lane, float>) {
    if (dtype == DType::bfloat16) return body(BFloat16{});
    if (dtype == DType::float16) return body(Half{});
  } else if constexpr (std::is_same_v<Lane, std::int32_t>) {
    if (dtype == DType::boolean) return body(std::uint8_t{});
  }
  body(Lane{});
}

}  // namespace detail
}  // namespace opsmith
