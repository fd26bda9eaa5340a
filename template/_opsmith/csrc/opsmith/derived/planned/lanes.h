// Vectors of eight numbers, with the operations of scalars.h. A condition is a mask, of 0 or -1.
#pragma once

#include <cstring>

#include "opsmith/core/storage.h"
#include "opsmith/derived/planned/scalars.h"

#if defined(__x86_64__)
#include <immintrin.h>
#define OPSMITH_LANES_TARGET __attribute__((target("avx2,fma,f16c")))
#else
#define OPSMITH_LANES_TARGET
#endif
#define PLANNED_FN OPSMITH_LANES_TARGET __attribute__((always_inline)) inline

namespace opsmith::detail::planned {

constexpr int kLanes = 8;

template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(kLanes * sizeof(T))));
};
template <class T>
using Lanes = typename VectorOf<std::conditional_t<std::is_same_v<T, bool>, int, T>>::type;

using Mask = Lanes<int>;
using Ints = Lanes<int>;
using Indices = Lanes<Index>;
using Floats = Lanes<float>;
using Doubles = Lanes<double>;

template <class V>
concept Vector = !Builtin<V> && !std::is_class_v<V>;
template <class V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

// A T, or a vector of them if F is one.
template <class F, class T>
using Like = std::conditional_t<Builtin<F>, T, Lanes<T>>;
template <class X>
constexpr int kLanesOf = Builtin<X> ? 1 : kLanes;

constexpr Ints kLaneNumbers = {0, 1, 2, 3, 4, 5, 6, 7};

template <Builtin T>
PLANNED_FN Lanes<T> lanes(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return Mask{} - int(value);
  } else {
    return Lanes<T>{value, value, value, value, value, value, value, value};
  }
}

template <class To, Vector V>
PLANNED_FN Lanes<To> as(V value) {
  return __builtin_convertvector(value, Lanes<To>);
}

template <Vector V>
PLANNED_FN Mask truth(V comparison) {
  return as<int>(comparison);
}

PLANNED_FN Mask opposite(Mask mask) { return ~mask; }

// One bit for each lane.
PLANNED_FN int bits_of(Mask mask) {
#if defined(__x86_64__)
  return _mm256_movemask_ps(__m256(mask));
#else
  int bits = 0;
  for (int i = 0; i < kLanes; ++i) bits |= mask[i] & 1 << i;
  return bits;
#endif
}

PLANNED_FN bool any(Mask mask) { return bits_of(mask) != 0; }
PLANNED_FN bool all(Mask mask) { return bits_of(mask) == (1 << kLanes) - 1; }

template <Vector V>
PLANNED_FN V select(Mask mask, V a, V b) {
  if constexpr (sizeof(V) == sizeof(Mask)) {
    return mask < 0 ? a : b;
  } else {
    const Indices wide = as<Index>(mask);
    return V((Indices(a) & wide) | (Indices(b) & ~wide));
  }
}

// Lane i gets values[at[i] % 8].
PLANNED_FN Floats picked(Floats values, Ints at) {
#if defined(__x86_64__)
  return _mm256_permutevar8x32_ps(values, __m256i(at));
#else
  Floats found;
  for (int i = 0; i < kLanes; ++i) found[i] = values[at[i] & (kLanes - 1)];
  return found;
#endif
}

template <Vector V>
PLANNED_FN V lesser(V a, V b) {
  return a < b ? a : b;
}

template <Vector V>
PLANNED_FN V greater(V a, V b) {
  return a > b ? a : b;
}

template <Vector V>
PLANNED_FN LaneOf<V> largest(V values) {
  LaneOf<V> found = values[0];
  for (int i = 1; i < kLanes; ++i) found = greater(found, values[i]);
  return found;
}

template <Vector V>
PLANNED_FN V pixel(Floats below, V size) {
  const Mask is_near = (below >= -1) & (below < as<float>(size));
  return as<LaneOf<V>>(select(is_near, below, lanes(-2.0f)));
}

template <Vector V>
PLANNED_FN V divide(V number, LaneOf<V> divisor) {
  return number / divisor;
}

PLANNED_FN Ints divide(Ints number, const Divider32& divisor) {
  using Unsigned = Lanes<std::uint32_t>;
  const Unsigned high =
      as<std::uint32_t>(as<std::uint64_t>(Unsigned(number)) * divisor.multiplier >> 32);
  return Ints((high + Unsigned(number)) >> divisor.shift);
}

template <Vector V>
PLANNED_FN V safe_quotient(V a, V b) {
  for (int i = 0; i < kLanes; ++i) a[i] = safe_quotient<LaneOf<V>>(a[i], b[i]);
  return a;
}

template <class T>
struct LaneArray {
  T values[kLanes];
};

template <Vector V>
PLANNED_FN LaneArray<LaneOf<V>> as_array(V vector) {
  LaneArray<LaneOf<V>> array;
  std::memcpy(&array, &vector, sizeof(V));
  return array;
}

// The compiler turns this loop back into vector instructions, or into a call of the vector form of
// a maths function, so long as it does not unroll it first.
template <class Function, class... T>
PLANNED_FN auto apply_to_arrays(Function function, const LaneArray<T>&... arguments) {
  using Result = decltype(function(T{}...));
  LaneArray<LaneOf<Lanes<Result>>> results;
#pragma GCC unroll 1
  for (int i = 0; i < kLanes; ++i) {
    const Result result = function(arguments.values[i]...);
    results.values[i] = std::is_same_v<Result, bool> ? -int(result) : result;
  }
  Lanes<Result> vector;
  std::memcpy(&vector, &results, sizeof(vector));
  return vector;
}

template <class Function, Vector... V>
PLANNED_FN auto apply(Function function, V... arguments) {
  return apply_to_arrays(function, as_array(arguments)...);
}

}  // namespace opsmith::detail::planned
