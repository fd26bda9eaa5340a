// A conditional load and a conditional add.
//
// On the GPU these are single predicated instructions. Written with `if`, each would become a
// branch that takes the address arithmetic with it, and a kernel's loops would run at half speed.
#pragma once

#include <cstring>

#include "opsmith/base.h"

namespace opsmith::detail::derived {

// *source if `live`, or else zero. Nothing writes to an input while a kernel runs.
template <class T>
OP_FN T load_if(bool live, const T* source) {
#if defined(__CUDA_ARCH__)
#define OPSMITH_LOAD(type, constraint)                                           \
  asm("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc." type " %0, [%1];}" \
      : constraint(bits)                                                         \
      : "l"(source), "r"(int(live)))
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint16_t>>;
  Bits bits = 0;
  if constexpr (sizeof(T) == 1) OPSMITH_LOAD("u8", "+h");
  if constexpr (sizeof(T) == 2) OPSMITH_LOAD("b16", "+h");
  if constexpr (sizeof(T) == 4) OPSMITH_LOAD("b32", "+r");
  if constexpr (sizeof(T) == 8) OPSMITH_LOAD("b64", "+l");
#undef OPSMITH_LOAD
  T value;
  std::memcpy(&value, &bits, sizeof(T));
  return value;
#else
  return live ? *source : T{};
#endif
}

// *target += value if `live`. The GPU uses atomics, and each CPU thread has its own memory.
template <class F>
OP_FN void add_if(bool live, F* target, F value, [[maybe_unused]] bool crowded) {
#if defined(__CUDA_ARCH__)
  // Atomics on one address take turns, so a warp that agrees on it adds up first.
  const auto address = reinterpret_cast<std::uintptr_t>(target);
  if (crowded && __activemask() == ~0u &&
      __all_sync(~0u, address == __shfl_sync(~0u, address, 0))) {
    value = live ? value : 0;
    OP_UNROLL
    for (int distance = 16; distance > 0; distance /= 2)
      value += __shfl_xor_sync(~0u, value, distance);
    live = threadIdx.x % 32 == 0;
  }
#define OPSMITH_ADD(type, constraint)                                                       \
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p red.global.add." type " [%0], %1;}" \
               :                                                                            \
               : "l"(target), constraint(value), "r"(int(live & (value != 0))))
  if constexpr (sizeof(F) == 4) OPSMITH_ADD("f32", "f");
  if constexpr (sizeof(F) == 8) OPSMITH_ADD("f64", "d");
#undef OPSMITH_ADD
#else
  if (live) *target += value;
#endif
}

}  // namespace opsmith::detail::derived
