// Compiles a loop for several instruction sets, and picks one at run time.
#pragma once

#include "opsmith/base.h"

// Promises that a loop's iterations do not depend on each other.
#if defined(__clang__)
#define OP_SIMD _Pragma("clang loop vectorize(assume_safety)")
#else
#define OP_SIMD _Pragma("GCC ivdep")
#endif

// The same for a loop over a few lanes. Unrolled first, it might not vectorise at all.
#if defined(__clang__)
#define OP_LANES _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
#else
#define OP_LANES OP_SIMD _Pragma("GCC unroll 1")
#endif

namespace opsmith::detail {

// For rare calls, where the time to build matters more.
template <class Body>
#if !defined(__clang__)
__attribute__((optimize("O1")))
#endif
__attribute__((flatten, noinline)) void run_quickly_built(const Body& body) {
  body();
}

#if defined(__x86_64__)

template <class Body>
__attribute__((flatten, target("avx512f,avx512dq,avx512bw,avx512vl,fma"))) void run_avx512(
    const Body& body) {
  body();
}

template <class Body>
__attribute__((flatten, target("avx2,fma"))) void run_avx2(const Body& body) {
  body();
}

template <class Body>
__attribute__((flatten, noinline)) void run_baseline(const Body& body) {
  body();
}

inline bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

// For a body so long that AVX-512 is not worth its time to build.
template <class Body>
void vectorised_narrowly(const Body& body) {
  has_avx2() ? run_avx2(body) : run_baseline(body);
}

template <class Wide, class Middle, class Narrow>
void run_best(const Wide& avx512, const Middle& avx2, const Narrow& baseline) {
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    run_avx512(avx512);
  } else if (has_avx2()) {
    run_avx2(avx2);
  } else {
    run_baseline(baseline);
  }
}

#else

template <class Body>
void run_baseline(const Body& body) {
  body();
}

template <class Body>
void vectorised_narrowly(const Body& body) {
  body();
}

template <class Wide, class Middle, class Narrow>
void run_best(const Wide&, const Middle&, const Narrow& baseline) {
  baseline();
}

#endif

template <class Body>
void vectorised(const Body& body) {
  run_best(body, body, body);
}

// Calls body(Slot<N>{}), where a vector holds N floats.
template <class Body>
void with_vectors(const Body& body) {
  run_best([body] { body(Slot<16>{}); }, [body] { body(Slot<8>{}); }, [body] { body(Slot<4>{}); });
}

}  // namespace opsmith::detail
