// The C maths library, in the forms that are fastest on each device without fast-math.
#pragma once

#include <math.h>

#include "opsmith/base.h"

// glibc has vector forms of these functions, but declares them only under fast-math.
#if defined(__GLIBC__) && defined(__x86_64__) && !defined(__clang__) && !defined(__CUDACC__)
#define OPSMITH_SIMD extern "C" __attribute__((simd("notinbranch"), const))
#define OPSMITH_SIMD_1(name)                  \
  OPSMITH_SIMD float name##f(float) noexcept; \
  OPSMITH_SIMD double name(double) noexcept;
#define OPSMITH_SIMD_2(name)                         \
  OPSMITH_SIMD float name##f(float, float) noexcept; \
  OPSMITH_SIMD double name(double, double) noexcept;
// clang-format off
OPSMITH_SIMD_1(exp) OPSMITH_SIMD_1(log) OPSMITH_SIMD_1(sin) OPSMITH_SIMD_2(pow)
#if __GLIBC_PREREQ(2, 35)
OPSMITH_SIMD_1(exp2) OPSMITH_SIMD_1(expm1) OPSMITH_SIMD_1(log2) OPSMITH_SIMD_1(log10)
OPSMITH_SIMD_1(log1p) OPSMITH_SIMD_1(tan) OPSMITH_SIMD_1(asin) OPSMITH_SIMD_1(acos)
OPSMITH_SIMD_1(atan) OPSMITH_SIMD_1(sinh) OPSMITH_SIMD_1(cosh) OPSMITH_SIMD_1(tanh)
OPSMITH_SIMD_1(asinh) OPSMITH_SIMD_1(acosh) OPSMITH_SIMD_1(atanh) OPSMITH_SIMD_1(erf)
OPSMITH_SIMD_1(erfc) OPSMITH_SIMD_1(cbrt) OPSMITH_SIMD_2(atan2) OPSMITH_SIMD_2(hypot)
#endif
    // clang-format on
    // Under its own name, g++ fuses cos with sin into a sincos that it cannot vectorise.
    OPSMITH_SIMD float opsmith_cosf(float) noexcept __asm__("cosf");
OPSMITH_SIMD double opsmith_cos(double) noexcept __asm__("cos");
#else
#define opsmith_cosf cosf
#define opsmith_cos cos
#endif

namespace opsmith::libm {

#define OPSMITH_LIBM(name)                             \
  template <class... F>                                \
  OP_FN auto name(F... x) {                            \
    if constexpr ((std::is_same_v<F, float> && ...)) { \
      return ::name##f(x...);                          \
    } else {                                           \
      return ::name(x...);                             \
    }                                                  \
  }
// clang-format off
OPSMITH_LIBM(exp) OPSMITH_LIBM(exp2) OPSMITH_LIBM(expm1) OPSMITH_LIBM(log) OPSMITH_LIBM(log2)
OPSMITH_LIBM(log10) OPSMITH_LIBM(log1p) OPSMITH_LIBM(tan) OPSMITH_LIBM(asin) OPSMITH_LIBM(acos)
OPSMITH_LIBM(atan) OPSMITH_LIBM(atan2) OPSMITH_LIBM(sinh) OPSMITH_LIBM(cosh) OPSMITH_LIBM(tanh)
OPSMITH_LIBM(asinh) OPSMITH_LIBM(acosh) OPSMITH_LIBM(atanh) OPSMITH_LIBM(erf) OPSMITH_LIBM(erfc)
OPSMITH_LIBM(sqrt) OPSMITH_LIBM(cbrt) OPSMITH_LIBM(pow) OPSMITH_LIBM(hypot) OPSMITH_LIBM(fabs)
OPSMITH_LIBM(floor) OPSMITH_LIBM(ceil) OPSMITH_LIBM(trunc) OPSMITH_LIBM(rint) OPSMITH_LIBM(fmod)
OPSMITH_LIBM(copysign)
// clang-format on
#undef OPSMITH_LIBM

                            template <class F>
                            struct SinCos {
  F sine, cosine;
};

#if defined(__CUDA_ARCH__)

inline __device__ __noinline__ SinCos<float> far_sincos(float x) {
  SinCos<float> result;
  sincosf(x, &result.sine, &result.cosine);
  return result;
}

// CUDA's own sincosf inlines a long path for huge angles at every use. Here it is out of line.
OP_FN SinCos<float> sincos(float x) {
  constexpr float kRounder = 12582912.0f;  // adding 1.5 * 2^23 leaves an integer in the low bits
  const float rounded = fmaf(x, 0.636619772f, kRounder);
  const float k = rounded - kRounder;
  const float r =
      fmaf(k, -5.39030295e-15f, fmaf(k, -7.54978942e-8f, fmaf(k, -1.57079625f, x)));  // x - k pi/2
  const float r2 = r * r;
  const float sine =
      r * fmaf(fmaf(fmaf(-1.95152959e-4f, r2, 8.33216087e-3f), r2, -1.66666546e-1f), r2, 1.0f);
  const float cosine =
      fmaf(fmaf(fmaf(fmaf(2.44331571e-5f, r2, -1.38873163e-3f), r2, 4.16666457e-2f), r2, -0.5f), r2,
           1.0f);
  const unsigned quadrant = __float_as_uint(rounded);
  SinCos<float> result{quadrant & 1 ? cosine : sine, quadrant & 1 ? -sine : cosine};
  if (quadrant & 2) result = {-result.sine, -result.cosine};
  if (__builtin_expect(fabsf(x) > 1e5f, 0)) result = far_sincos(x);
  return result;
}

inline __device__ __noinline__ SinCos<double> sincos(double x) {
  SinCos<double> result;
  ::sincos(x, &result.sine, &result.cosine);
  return result;
}

OP_FN float rsqrt(float x) { return ::rsqrtf(x); }
OP_FN double rsqrt(double x) { return ::rsqrt(x); }
OP_FN float near_reciprocal(float x) { return __fdividef(1.0f, x); }

#else

// The compiler drops whichever of the two is not used.
OP_FN SinCos<float> sincos(float x) { return {::sinf(x), ::opsmith_cosf(x)}; }
OP_FN SinCos<double> sincos(double x) { return {::sin(x), ::opsmith_cos(x)}; }
OP_FN float rsqrt(float x) { return 1 / sqrt(x); }
OP_FN double rsqrt(double x) { return 1 / sqrt(x); }
OP_FN float near_reciprocal(float x) { return 1 / x; }

#endif

// 1 / x to two units in the last place: for derivatives, where exact ties do not matter.
OP_FN double near_reciprocal(double x) { return 1 / x; }

}  // namespace opsmith::libm
