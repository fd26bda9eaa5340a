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
// Under its own name, g++ fuses cos with sin into a sincos that it cannot vectorise.
OPSMITH_SIMD float opsmith_cosf(float) noexcept __asm__("cosf");
OPSMITH_SIMD double opsmith_cos(double) noexcept __asm__("cos");
// clang-format on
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
OPSMITH_LIBM(copysign) OPSMITH_LIBM(sin)
#undef OPSMITH_LIBM

template <class F>
struct WithSlope {
  F value, slope;
};
// clang-format on

#if defined(__CUDA_ARCH__)

// The sine or cosine, and its derivative. CUDA's own functions inline a long path for huge angles
// at every use, and here it is out of line.
template <bool Cosine, class F>
__device__ __noinline__ WithSlope<F> far_wave(F x) {
  F sine, cosine;
  ::sincos(x, &sine, &cosine);
  return Cosine ? WithSlope<F>{cosine, -sine} : WithSlope<F>{sine, cosine};
}

// x = r + (turns + phase) pi with |r| <= pi / 2, and the sign that an odd number of turns gives.
struct Reduced {
  float r;
  unsigned sign;

  OP_FN Reduced(float x, float phase) {
    constexpr float kRounder = 12582912.0f;  // adding 1.5 * 2^23 leaves an integer in the low bits
    const float rounded =
        phase == 0 ? fmaf(x, 0.318309886f, kRounder) : fmaf(x, 0.318309886f, -phase) + kRounder;
    const float k = phase == 0 ? rounded - kRounder : rounded - kRounder + phase;
    r = fmaf(k, -1.07806059e-14f, fmaf(k, -1.50995788e-7f, fmaf(k, -3.14159250f, x)));
    sign = __float_as_uint(rounded) << 31;
  }

  OP_FN float sine() const {
    const float s = r * r, odd = with_sign(r);
    const float tail =
        fmaf(fmaf(fmaf(2.60306476e-6f, s, -1.98084312e-4f), s, 8.33305115e-3f), s, -0.16666659f);
    return odd * fmaf(tail, s, 1.0f);
  }

  // Its error is 1e-7 whatever its size, which is less than rounding x would make.
  OP_FN float cosine() const {
    const float s = r * r;
    const float tail = fmaf(
        fmaf(fmaf(fmaf(-2.60509107e-7f, s, 2.47604563e-5f), s, -1.38883769e-3f), s, 4.16666388e-2f),
        s, -0.5f);
    return with_sign(fmaf(tail, s, 1.0f));
  }

  OP_FN float with_sign(float y) const { return __uint_as_float(__float_as_uint(y) ^ sign); }
};

template <bool Cosine, class F>
OP_FN WithSlope<F> wave(F x) {
  if constexpr (std::is_same_v<F, float>) {
    const Reduced near(x, 0);
    WithSlope<F> result{near.sine(), near.cosine()};
    if constexpr (Cosine) result = {Reduced(x, -0.5f).sine(), -near.sine()};
    if (__builtin_expect(fabsf(x) > 1e5f, 0)) result = far_wave<Cosine>(x);
    return result;
  } else {
    return far_wave<Cosine>(x);
  }
}

OP_FN float rsqrt(float x) { return ::rsqrtf(x); }
OP_FN double rsqrt(double x) { return ::rsqrt(x); }
OP_FN float near_reciprocal(float x) { return __fdividef(1.0f, x); }

#else

#if defined(OPSMITH_EXPECTS_MASKED_SCORES)
// glibc's vector form takes each lane apart if one underflows, as a masked score of -inf does. So
// such a lane gets the argument 0, and then the result 0.
OP_FN float exp(float x) {
  const auto kept = [mask = -std::int32_t{!(x < -104)}](float y) {
    return __builtin_bit_cast(float, __builtin_bit_cast(std::int32_t, y) & mask);
  };
  return kept(::expf(kept(x)));
}
#endif

OP_FN float cos(float x) { return ::opsmith_cosf(x); }
OP_FN double cos(double x) { return ::opsmith_cos(x); }

// The compiler drops the slope where it is not used.
template <bool Cosine, class F>
OP_FN WithSlope<F> wave(F x) {
  return Cosine ? WithSlope<F>{cos(x), -sin(x)} : WithSlope<F>{sin(x), cos(x)};
}

OP_FN float rsqrt(float x) { return 1 / sqrt(x); }
OP_FN double rsqrt(double x) { return 1 / sqrt(x); }
OP_FN float near_reciprocal(float x) { return 1 / x; }

#endif

template <class F>
OP_FN F divide(F a, F b) {
  return a / b;
}

#if defined(__CUDA_ARCH__) && defined(OPSMITH_EXPECTS_SHARED_DIVISORS)
// The steps of CUDA's own division, with no branch to a slow path. So the compiler does the first
// half only once for all that are divided by one number. It is as exact, but may be off by a unit
// in the last place where `a` or the quotient is below 1e-30.
OP_FN float divide(float a, float b) {
  // Both sides of each choice are computed first. nvcc would share nothing that follows a branch.
  const float size = fabsf(b), up = size < 0x1p-126f ? 0x1p24f : 1.0f;
  const float scale = size > 0x1p126f ? 0.25f : up, divisor = __fmul_rn(b, scale);
  float rough;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(divisor));
  const float error = fmaf(-divisor, rough, 1.0f);  // NaN if the divisor is 0 or infinite
  const float refined = fmaf(rough, error, rough), reciprocal = error == error ? refined : rough;

  const float quotient = __fmul_rn(a, reciprocal), rest = fmaf(-divisor, quotient, a);
  const float corrected = fmaf(rest, reciprocal, quotient);
  // The correction would turn an infinite quotient into NaN, and -0 into 0.
  return __fmul_rn(fabsf(corrected) > 0 ? corrected : quotient, scale);
}
#endif

// 1 / x to two units in the last place: for derivatives, where exact ties do not matter.
OP_FN double near_reciprocal(double x) { return 1 / x; }

}  // namespace opsmith::libm
