// The types that every kernel sees, on either device.
#pragma once

#include <cassert>
#include <cstdint>
#include <string>
#include <type_traits>

// Marks a function that runs on the CPU and the GPU alike.
#if defined(__CUDACC__)
#define OP_FN __host__ __device__ __forceinline__
#define OP_UNROLL _Pragma("unroll")
#define OP_UNROLL_WHOLE OP_UNROLL
#define OP_NO_UNROLL _Pragma("unroll 1")
#else
// g++ may not have simplified a lambda yet when it meets the always_inline function that calls it.
// What the lambda captures then stays in memory, and its loop is not vectorised. `flatten` goes
// bottom up.
#if defined(OPSMITH_INLINES_BOTTOM_UP) && !defined(__clang__)
#define OP_FN __attribute__((flatten)) inline
#else
#define OP_FN __attribute__((always_inline)) inline
#endif
#define OP_UNROLL _Pragma("GCC unroll 16")
#define OP_UNROLL_WHOLE _Pragma("GCC unroll 512")
#define OP_NO_UNROLL
#endif

// Keeps an error path out of the loops that may take it.
#define OP_COLD __attribute__((noinline, cold))

namespace opsmith {

using Index = std::int64_t;

constexpr int kMaxRank = 16;
constexpr int kMaxListSize = 16;

// Division that rounds up, for a >= 0 and b > 0.
OP_FN constexpr Index cdiv(Index a, Index b) { return (a + b - 1) / b; }

namespace detail {

#if defined(__CUDACC__)
constexpr bool kGpu = true;
#else
constexpr bool kGpu = false;
#endif

// What an index out of range throws on the CPU. The binding adds the op's name.
struct IndexError {
  std::string message;
};

OP_FN void assert_in_range([[maybe_unused]] bool in_range) {
  assert(in_range && "index out of range: run the op on the CPU to see which");
}

[[noreturn]] OP_COLD inline void throw_position_error(Index i, int count, const char* what) {
  throw IndexError{"index " + std::to_string(i) + " is out of range for " + std::to_string(count) +
                   " " + what};
}

// A position in a short list, checked. Where both numbers are constants, the check folds away.
OP_FN Index checked_position(Index i, int count, [[maybe_unused]] const char* what) {
  if (i >= 0 && i < count) return i;
#if defined(__CUDA_ARCH__)
  assert_in_range(false);
  __builtin_unreachable();
#else
  throw_position_error(i, count, what);
#endif
}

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

// An argument that may be None. Its value is then zero.
template <class T>
struct Optional {
  T value{};
  bool present = false;

  OP_FN explicit operator bool() const { return present; }
  OP_FN const T& operator*() const { return value; }
  OP_FN const T* operator->() const { return &value; }
  OP_FN T value_or(T fallback) const {
    if constexpr (requires { choose(present, value, fallback); }) {
      return choose(present, value, fallback);  // which vectorises: see autodiff/number.h
    } else {
      return present ? value : fallback;
    }
  }
};

// An `int[Length]` argument. A Length of 0 stands for `int[]`, of up to kMaxListSize values.
template <int Length = 0>
struct IntList {
  Index values[Length ? Length : kMaxListSize] = {};
  int count = 0;

  OP_FN int size() const { return count; }
  OP_FN Index operator[](Index i) const {
    return values[detail::checked_position(i, Length ? Length : count, "values of an int list")];
  }
  OP_FN const Index* begin() const { return values; }
  OP_FN const Index* end() const { return values + count; }
};

}  // namespace opsmith
