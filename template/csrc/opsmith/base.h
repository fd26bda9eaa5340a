// The types that every kernel sees, on either device.
#pragma once

#include <cstdint>
#include <type_traits>

// Marks a function that runs on the CPU and the GPU alike.
#if defined(__CUDACC__)
#define OP_FN __host__ __device__ __forceinline__
#define OP_UNROLL _Pragma("unroll")
#define OP_NO_UNROLL _Pragma("unroll 1")
#elif defined(__GNUC__)
#define OP_FN __attribute__((always_inline)) inline
#define OP_UNROLL _Pragma("GCC unroll 16")
#define OP_NO_UNROLL
#else
#define OP_FN __forceinline
#define OP_UNROLL
#define OP_NO_UNROLL
#endif

// Keeps an error path out of the loops that may take it.
#if defined(__GNUC__)
#define OP_COLD __attribute__((noinline, cold))
#else
#define OP_COLD __declspec(noinline)
#endif

namespace opsmith {

using Index = std::int64_t;

constexpr int kMaxRank = 16;
constexpr int kMaxListSize = 16;

// Division that rounds up, for a >= 0 and b > 0.
OP_FN constexpr Index cdiv(Index a, Index b) { return (a + b - 1) / b; }

// An argument that may be None. Its value is then zero.
template <class T>
struct Optional {
  T value{};
  bool present = false;

  OP_FN explicit operator bool() const { return present; }
  OP_FN const T& operator*() const { return value; }
  OP_FN const T* operator->() const { return &value; }
  OP_FN T value_or(T fallback) const { return present ? value : fallback; }
};

// An `int[N]` argument, or an `int[]` one of up to kMaxListSize values.
template <int Capacity = kMaxListSize>
struct IntList {
  Index values[Capacity] = {};
  int count = 0;

  OP_FN int size() const { return count; }
  OP_FN Index operator[](Index i) const { return values[i]; }
  OP_FN const Index* begin() const { return values; }
  OP_FN const Index* end() const { return values + count; }
};

namespace detail {

template <int I>
using Slot = std::integral_constant<int, I>;

// Calls body(Slot<0>{}) up to body(Slot<N - 1>{}).
template <int N, class Body>
OP_FN void static_for(const Body& body) {
  if constexpr (N > 0) {
    static_for<N - 1>(body);
    body(Slot<N - 1>{});
  }
}

}  // namespace detail
}  // namespace opsmith
