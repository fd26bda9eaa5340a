// What a hand-written cuda.cu includes. Block and warp reductions are in reduce.cuh.
#pragma once

#include "opsmith/core/cuda.cuh"
#include "opsmith/core/handwritten.h"

namespace opsmith {

// target += value, for any dtype but bool. Long sums of 16-bit values belong in scratch<Acc<T>>.
template <class T, class U>
__device__ void atomic_add(T& target, U value) {
  if constexpr (std::is_same_v<T, Index>) {
    atomicAdd(reinterpret_cast<unsigned long long*>(&target),
              static_cast<unsigned long long>(Index(value)));
  } else {
    atomicAdd(&target, static_cast<T>(value));
  }
}

}  // namespace opsmith
