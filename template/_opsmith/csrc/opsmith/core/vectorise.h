// Compiles a loop for several instruction sets, and picks one at run time.
#pragma once

#include "opsmith/base.h"

// Promises that a loop's iterations do not depend on each other.
#if defined(__clang__)
#define OP_SIMD _Pragma("clang loop vectorize(assume_safety)")
#else
#define OP_SIMD _Pragma("GCC ivdep")
#endif

namespace opsmith::detail {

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

template <class Body>
void vectorised(const Body& body) {
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    run_avx512(body);
  } else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    run_avx2(body);
  } else {
    run_baseline(body);
  }
}

#else

template <class Body>
void run_baseline(const Body& body) {
  body();
}

template <class Body>
void vectorised(const Body& body) {
  body();
}

#endif

}  // namespace opsmith::detail
