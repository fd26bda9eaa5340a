// Loads and adds.
//
// On the GPU the conditional ones are predicated. Written with `if`, each would become a
// branch that takes the address arithmetic with it, and a kernel's loops would run at half speed.
#pragma once

#include <cstring>

#include "opsmith/core/overflow.h"

#if defined(__CUDACC__)
#include "opsmith/core/overflow.cuh"
#include "opsmith/core/reduce.cuh"
#endif

namespace opsmith::detail::derived {

// Hides how a pointer was found. Otherwise nvcc rebuilds each address near it from its parts.
template <class T>
OP_FN T* opaque(T* pointer) {
#if defined(__CUDA_ARCH__)
  asm("mov.b64 %0, %1;" : "=l"(pointer) : "l"(pointer));
#endif
  return pointer;
}

// Returns the T that load(PTX type, register type, constraint, variable) reads.
#define OPSMITH_LOAD_AS(T, load)                                 \
  T value{};                                                     \
  if constexpr (std::is_same_v<T, float>) {                      \
    load("b32", "b32", "f", value);                              \
  } else if constexpr (std::is_same_v<T, double>) {              \
    load("b64", "b64", "d", value);                              \
  } else if constexpr (sizeof(T) == 8) {                         \
    load("b64", "b64", "l", value);                              \
  } else if constexpr (sizeof(T) == 4) {                         \
    load("b32", "b32", "r", value);                              \
  } else {                                                       \
    std::uint16_t bits = 0;                                      \
    if constexpr (sizeof(T) == 2) load("b16", "b16", "h", bits); \
    if constexpr (sizeof(T) == 1) load("u8", "b16", "h", bits);  \
    std::memcpy(&value, &bits, sizeof(T));                       \
  }                                                              \
  return value

// *source if `live`, or else zero. Nothing writes to an input while a kernel runs.
template <class T>
OP_FN T load_if(bool live, const T* source) {
#if defined(__CUDA_ARCH__)
#define OPSMITH_LOAD(type, held, constraint, result)                             \
  asm("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc." type " %0, [%1];}" \
      : "+" constraint(result)                                                   \
      : "l"(source), "r"(int(live)))
  OPSMITH_LOAD_AS(T, OPSMITH_LOAD);
#undef OPSMITH_LOAD
#else
  return live ? *source : T{};
#endif
}

// The same, in a form that nvcc moves out of loops. It also moves it out of the `if` that guards
// it, so the instruction itself must refuse an offset outside the tensor.
template <class T>
OP_FN T movable_load_if(bool live, const T* data, int offset, [[maybe_unused]] unsigned extent) {
#if defined(__CUDA_ARCH__)
#define OPSMITH_LOAD(type, held, constraint, result)                                 \
  asm("{.reg .pred p; setp.ne.u32 p, %2, 0; setp.lt.and.u32 p, %3, %4, p; mov." held \
      " %0, 0;"                                                                      \
      "@p ld.global.nc." type " %0, [%1];}"                                          \
      : "=" constraint(result)                                                       \
      : "l"(data + offset), "r"(int(live)), "r"(offset), "r"(extent))
  OPSMITH_LOAD_AS(T, OPSMITH_LOAD);
#undef OPSMITH_LOAD
#else
  return load_if(live, data + offset);
#endif
}

#undef OPSMITH_LOAD_AS

// The sum over each group of `lanes` neighbours in a warp, a power of two. All of a group call it.
template <class F>
OP_FN F sum_over_lanes(F value, [[maybe_unused]] unsigned lanes) {
#if defined(__CUDA_ARCH__)
  const unsigned group = ~0u >> (32 - lanes) << (threadIdx.x % 32 & ~(lanes - 1));
  value = reduce_lanes(value, Plus{}, lanes - 1, group);
#endif
  return value;
}

// What keeps a result's long sums accurate. The compiler knows which pointers are always null.
template <class F>
struct LongSums {
  F* doubles;  // the start of the result, if that holds doubles in place of floats
#if defined(__CUDACC__)
  const OverflowTable* table;  // if this add is to look for a long sum
#else
  Overflow<F>* overflow;
#endif
};

// *target += value if `live`. The GPU uses atomics, and each CPU thread has its own memory.
// Lanes whose numbers differ only in the bits of `crowd` are likely to have the same target.
template <class F>
OP_FN void add_if(bool live, F* target, F value, [[maybe_unused]] int crowd,
                  [[maybe_unused]] LongSums<F> long_sums) {
#if defined(__CUDA_ARCH__)
  // Atomics on one address take turns, so lanes that agree on it add up first.
  const auto address = reinterpret_cast<std::uintptr_t>(target);
  if (crowd != 0 && __activemask() == ~0u &&
      __all_sync(~0u, address == __shfl_sync(~0u, address, threadIdx.x % 32 & ~crowd))) {
    value = reduce_lanes(live ? value : 0, Plus{}, crowd);
    live = (threadIdx.x & crowd) == 0 && value != 0;
  }
  if (long_sums.table && live && !long_sums.doubles)
    value = OverflowTable::inspect(*long_sums.table, target, value);
#define OPSMITH_ADD(type, constraint, address, term, condition)                             \
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p red.global.add." type " [%0], %1;}" \
               :                                                                            \
               : "l"(address), constraint(term), "r"(int(condition)))
  if constexpr (sizeof(F) == 8) {
    OPSMITH_ADD("f64", "d", target, value, live);
  } else if (long_sums.doubles) {
    OPSMITH_ADD("f64", "d", target + (target - long_sums.doubles), double(value), live);
  } else {
    OPSMITH_ADD("f32", "f", target, value, live);
  }
#undef OPSMITH_ADD
#elif !defined(__CUDACC__)
  if (!live) return;
  if (sizeof(F) == 4 && long_sums.doubles) {
    reinterpret_cast<double*>(long_sums.doubles)[target - long_sums.doubles] += value;
    return;
  }
  *target += value;
  if (long_sums.overflow) long_sums.overflow->inspect(target, value);
#endif
}

}  // namespace opsmith::detail::derived
