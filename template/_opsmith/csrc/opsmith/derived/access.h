// Conditional loads and atomic adds.
//
// On the GPU these are predicated instructions. Written with `if`, each would become a branch that
// takes the address arithmetic with it, and a kernel's loops would run at half speed.
#pragma once

#include <cstring>

#include "opsmith/base.h"

namespace opsmith::detail::derived {

// *source if `live`, or else zero. Nothing writes to an input while a kernel runs.
template <class T>
OP_FN T load_if(bool live, const T* source) {
#if defined(__CUDA_ARCH__)
#define OPSMITH_LOAD(type, constraint, result)                                   \
  asm("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc." type " %0, [%1];}" \
      : "+" constraint(result)                                                   \
      : "l"(source), "r"(int(live)))
  T value{};
  if constexpr (std::is_same_v<T, float>) {
    OPSMITH_LOAD("b32", "f", value);
  } else if constexpr (std::is_same_v<T, double>) {
    OPSMITH_LOAD("b64", "d", value);
  } else if constexpr (sizeof(T) == 8) {
    OPSMITH_LOAD("b64", "l", value);
  } else if constexpr (sizeof(T) == 4) {
    OPSMITH_LOAD("b32", "r", value);
  } else {
    std::uint16_t bits = 0;
    if constexpr (sizeof(T) == 2) OPSMITH_LOAD("b16", "h", bits);
    if constexpr (sizeof(T) == 1) OPSMITH_LOAD("u8", "h", bits);
    std::memcpy(&value, &bits, sizeof(T));
  }
  return value;
#undef OPSMITH_LOAD
#else
  return live ? *source : T{};
#endif
}

// An atomic maximum of unsigned numbers. `seen` is what the element has held at some time. It only
// grows, so a stale one costs at most a needless atomic.
template <class Key>
OP_FN void raise_to([[maybe_unused]] Key* element, Key key, Key seen) {
#if defined(__CUDA_ARCH__)
  using Word = std::conditional_t<sizeof(Key) == 4, unsigned, unsigned long long>;
  if (key > seen) atomicMax(reinterpret_cast<Word*>(element), Word{key});
#elif !defined(__CUDACC__)
  while (key > seen && !__atomic_compare_exchange_n(element, &seen, key, /*weak=*/true,
                                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

#if defined(__CUDACC__)
// *target += value if `live`, for a float or a double in global memory.
template <class F>
__device__ __forceinline__ void atomic_add_if(bool live, F* target, F value) {
#define OPSMITH_ADD(type, constraint)                                                       \
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p red.global.add." type " [%0], %1;}" \
               :                                                                            \
               : "l"(target), constraint(value), "r"(int(live)))
  if constexpr (sizeof(F) == 8) {
    OPSMITH_ADD("f64", "d");
  } else {
    OPSMITH_ADD("f32", "f");
  }
#undef OPSMITH_ADD
}
#endif

}  // namespace opsmith::detail::derived
