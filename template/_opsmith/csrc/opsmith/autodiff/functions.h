// The maths functions. Each derivative stands once, and follows PyTorch's at kinks.
#pragma once

#include "opsmith/autodiff/arithmetic.h"

namespace opsmith::autodiff {

inline constexpr double kPi = 3.14159265358979323846;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace rules {

using internal::inverse;

constexpr double kLn2 = 0.693147180559945309417;
constexpr double kLn10 = 2.30258509299404568402;
constexpr double kSqrtHalf = 0.707106781186547524401;
constexpr double kTwoOverSqrtPi = 1.12837916709551257390;

OP_FN Slope<int> flat() { return {0, false}; }

// The usual constant exponents fold to a product.
template <class F>
OP_FN F power(F x, F p) {
  if (p == 1) return x;
  if (p == 2) return x * x;
  if (p == 3) return x * x * x;
  return libm::pow(x, p);
}

// The sign of the result is the divisor's, as in Python.
template <class F>
OP_FN F floored_remainder(F a, F b) {
  const F rest = libm::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// How often b goes into a, given the remainder. floor(a / b) would be one off where a / b rounds
// to a whole number.
template <class V>
OP_FN V floored_quotient(V a, V b, V rest) {
  if (isinf(rest)) return -1;
  return isfinite(a - rest) ? round((a - rest) / b) : floor(a / b);
}

// x / (x * x + y * y), without the squares, which overflow or vanish long before the result does.
template <class V>
OP_FN Slope<V> over_squared_length(V x, V y) {
  const V length = hypot(x, y);
  return {x / length / length, length != 0};
}

template <bool Cosine>
struct sine_rule {
  template <class V>
  static OP_FN auto both(V x) {
    auto [value, slope] = libm::wave<Cosine>(x.raw);
    return partials(V(value), V(slope));
  }
  template <class V>
  static OP_FN V value(V x) {
    return both(x).first;
  }
  template <class V>
  static OP_FN V derivative(const V& x, const V&) {
    return Cosine ? -sin(x) : cos(x);
  }
};

struct where_rule {
  template <class V>
  static OP_FN V value(V condition, V a, V b) {
    return choose(condition != 0, a, b);
  }
  template <class V>
  static OP_FN auto derivative(const V& condition, const V&, const V&, const V&) {
    return partials(flat(), only_if(condition != 0, 1), only_if(condition == 0, 1));
  }
};

struct clamp_rule {
  template <class V>
  static OP_FN V value(V x, V low, V high) {
    return minimum(maximum(x, low), high);
  }
  template <class V>
  static OP_FN auto derivative(const V& x, const V& low, const V& high, const V&) {
    return partials(only_if((x >= low) & (x <= high), 1), only_if((x < low) & (low < high), 1),
                    only_if((x > high) | (high < low), 1));
  }
};

struct lerp_rule {
  // Exact at both ends.
  template <class V>
  static OP_FN V value(V a, V b, V t) {
    return abs(t) < 0.5 ? a + t * (b - a) : b - (b - a) * (1 - t);
  }
  template <class V>
  static OP_FN auto derivative(const V& a, const V& b, const V& t, const V&) {
    return partials(1 - t, t, b - a);
  }
};

}  // namespace rules

// Rounding and signs
OPSMITH_UNARY(floor, libm::floor(x.raw), flat())
OPSMITH_UNARY(ceil, libm::ceil(x.raw), flat())
OPSMITH_UNARY(trunc, libm::trunc(x.raw), flat())
OPSMITH_UNARY(round, libm::rint(x.raw), flat())
OPSMITH_UNARY(frac, x - trunc(x), 1)
OPSMITH_UNARY(sign, x > 0 ? V(1) : x < 0 ? V(-1) : V(0), flat())
OPSMITH_BINARY(copysign, libm::copysign(a.raw, b.raw), sign(a) * sign(y), flat())
// Its slope is sign(x), in a form that takes two instructions.
OPSMITH_UNARY(abs, libm::fabs(x.raw), copysign((x < 0) | (x > 0) ? 1.0f : 0.0f, detach(x)))
OPSMITH_BINARY(fmod, libm::fmod(a.raw, b.raw), 1, -trunc(a / b))
OPSMITH_BINARY(remainder, floored_remainder(a.raw, b.raw), 1, -floored_quotient(a, b, y))

// Powers and roots
OPSMITH_UNARY(square, (x * x), 2 * x)
OPSMITH_UNARY(reciprocal, 1 / x, -(y* y))
OPSMITH_UNARY(sqrt, libm::sqrt(x.raw), 0.5 * inverse(y))
OPSMITH_UNARY(rsqrt, libm::rsqrt(x.raw), -0.5 * y * y * y)
OPSMITH_UNARY(cbrt, libm::cbrt(x.raw), inverse(3 * y * y))
OPSMITH_BINARY(hypot, libm::hypot(a.raw, b.raw), a / y, b / y)
OPSMITH_BINARY(pow, power(a.raw, b.raw), only_if(b != 0, b* pow(a, b - 1)),
               only_if(!((a == 0) & (b >= 0)), y* log(a)))

// Exponentials and logarithms
OPSMITH_UNARY(exp, libm::exp(x.raw), y)
OPSMITH_UNARY(exp2, libm::exp2(x.raw), (y * kLn2))
OPSMITH_UNARY(expm1, libm::expm1(x.raw), y + 1)
OPSMITH_UNARY(log, libm::log(x.raw), inverse(x))
OPSMITH_UNARY(log2, libm::log2(x.raw), inverse(kLn2* x))
OPSMITH_UNARY(log10, libm::log10(x.raw), inverse(kLn10* x))
OPSMITH_UNARY(log1p, libm::log1p(x.raw), inverse(1 + x))
OPSMITH_UNARY(erf, libm::erf(x.raw), (kTwoOverSqrtPi * exp(-x * x)))
OPSMITH_UNARY(erfc, libm::erfc(x.raw), -kTwoOverSqrtPi* exp(-x* x))

// Trigonometric and hyperbolic
template <Numeric X>
OP_FN auto sin(X x) {
  return evaluate<rules::sine_rule<false>>(x);
}

template <Numeric X>
OP_FN auto cos(X x) {
  return evaluate<rules::sine_rule<true>>(x);
}

OPSMITH_UNARY(tan, libm::tan(x.raw), 1 + y * y)
OPSMITH_UNARY(asin, libm::asin(x.raw), rsqrt((1 - x) * (1 + x)))
OPSMITH_UNARY(acos, libm::acos(x.raw), -rsqrt((1 - x) * (1 + x)))
OPSMITH_UNARY(atan, libm::atan(x.raw), inverse(1 + x * x))
OPSMITH_BINARY(atan2, libm::atan2(a.raw, b.raw), over_squared_length(b, a),
               over_squared_length(-a, b))
OPSMITH_UNARY(sinh, libm::sinh(x.raw), cosh(x))
OPSMITH_UNARY(cosh, libm::cosh(x.raw), sinh(x))
OPSMITH_UNARY(tanh, libm::tanh(x.raw), 1 - y * y)
OPSMITH_UNARY(asinh, libm::asinh(x.raw), rsqrt(x* x + 1))
OPSMITH_UNARY(acosh, libm::acosh(x.raw), rsqrt((x - 1) * (x + 1)))
OPSMITH_UNARY(atanh, libm::atanh(x.raw), inverse((1 - x) * (1 + x)))

// Selection. The side that is not chosen adds nothing to a gradient, not even a NaN.
OPSMITH_UNARY(relu, x <= 0 ? V(0) : x, only_if(!(x <= 0), 1))
OPSMITH_BINARY(maximum, (a > b) | (a != a) ? a : b, only_if(!(a < b), a == b ? 0.5f : 1.0f),
               only_if(!(b < a), a == b ? 0.5f : 1.0f))
OPSMITH_BINARY(minimum, (a < b) | (a != a) ? a : b, only_if(!(a > b), a == b ? 0.5f : 1.0f),
               only_if(!(b > a), a == b ? 0.5f : 1.0f))

template <class... T>
concept Integers = (std::is_integral_v<T> && ...);

template <Numeric A, Numeric B>
OP_FN auto where(bool condition, A a, B b) {
  if constexpr (Builtin<A> && Builtin<B>) {
    return condition ? a : b;
  } else {
    return evaluate<rules::where_rule>(condition, a, b);
  }
}

template <Numeric A, Numeric B>
OP_FN auto max(A a, B b) {
  if constexpr (Integers<A, B>) {
    return a > b ? a : b;
  } else {
    return maximum(a, b);
  }
}

template <Numeric A, Numeric B>
OP_FN auto min(A a, B b) {
  if constexpr (Integers<A, B>) {
    return a < b ? a : b;
  } else {
    return minimum(a, b);
  }
}

template <Numeric X, Numeric Low, Numeric High>
OP_FN auto clamp(X x, Low low, High high) {
  if constexpr (Integers<X, Low, High>) {
    return min(max(x, low), high);
  } else {
    return evaluate<rules::clamp_rule>(x, low, high);
  }
}

OP_FN std::int32_t abs(std::int32_t x) { return x < 0 ? -x : x; }
OP_FN std::int64_t abs(std::int64_t x) { return x < 0 ? -x : x; }

template <Numeric X>
OP_FN auto isnan(X x) {
  return x != x;
}

template <Numeric X>
OP_FN auto isinf(X x) {
  return abs(x) == kInfinity;
}

template <Numeric X>
OP_FN auto isfinite(X x) {
  return abs(x) < kInfinity;
}

// Activations, in forms that stay finite far from zero
OPSMITH_UNARY(sigmoid, inverse(1 + exp(-x)), (1 - y) * y)
OPSMITH_UNARY(softplus, relu(x) + log1p(exp(-abs(x))), sigmoid(x))
OPSMITH_UNARY(gelu, 0.5 * x * (1 + erf(kSqrtHalf * x)),
              0.5 * (1 + erf(kSqrtHalf * x) + kSqrtHalf * kTwoOverSqrtPi * x * exp(-0.5 * x * x)))
OPSMITH_BINARY(logaddexp, isinf(a) & (a == b) ? a : maximum(a, b) + log1p(exp(-abs(a - b))),
               sigmoid(a - b), sigmoid(b - a))

template <Numeric X>
OP_FN auto logsigmoid(X x) {
  return -softplus(-x);
}

template <Numeric X>
OP_FN auto silu(X x) {
  return x * sigmoid(x);
}

template <Numeric X>
OP_FN auto mish(X x) {
  return x * tanh(softplus(x));
}

// gelu(x, approximate="tanh"), with (1 + tanh(u)) / 2 written as sigmoid(2 u).
template <Numeric X>
OP_FN auto gelu_tanh(X x) {
  return x * sigmoid(x * (1.59576912160573071176 + 0.0713548162726002487763 * square(x)));
}

template <Numeric X, Numeric S = double>
OP_FN auto leaky_relu(X x, S negative_slope = 0.01) {
  return where(x > 0, x, x * negative_slope);
}

template <Numeric X, Numeric A = int>
OP_FN auto elu(X x, A alpha = 1) {
  // At 0, PyTorch's slope is the left side's and its curvature the right side's.
  return where(x > 0, x, alpha * where(x < 0, expm1(x), x));
}

template <Numeric A, Numeric B, Numeric T>
OP_FN auto lerp(A a, B b, T weight) {
  return evaluate<rules::lerp_rule>(a, b, weight);
}

}  // namespace opsmith::autodiff
