// Operators on numbers, and the macros that make a function from its value and its derivative.
#pragma once

#include "opsmith/autodiff/libm.h"
#include "opsmith/autodiff/number.h"

// A function of `x`. Its derivative may use the result, `y`.
#define OPSMITH_UNARY(name, result, slope)                                                   \
  namespace rules {                                                                          \
  struct name##_rule {                                                                       \
    template <class V>                                                                       \
    static OP_FN V value(V x) {                                                              \
      return result;                                                                         \
    }                                                                                        \
    template <class V>                                                                       \
    static OP_FN auto derivative([[maybe_unused]] const V& x, [[maybe_unused]] const V& y) { \
      return slope;                                                                          \
    }                                                                                        \
  };                                                                                         \
  }                                                                                          \
  template <Numeric X>                                                                       \
  OP_FN auto name(X x) {                                                                     \
    return evaluate<rules::name##_rule>(x);                                                  \
  }

// A function of `a` and `b`, with its derivative by each.
#define OPSMITH_BINARY(name, result, slope_a, slope_b)                                     \
  namespace rules {                                                                        \
  struct name##_rule {                                                                     \
    template <class V>                                                                     \
    static OP_FN V value(V a, V b) {                                                       \
      return result;                                                                       \
    }                                                                                      \
    template <class V>                                                                     \
    static OP_FN auto derivative([[maybe_unused]] const V& a, [[maybe_unused]] const V& b, \
                                 [[maybe_unused]] const V& y) {                            \
      return partials(slope_a, slope_b);                                                   \
    }                                                                                      \
  };                                                                                       \
  }                                                                                        \
  template <Numeric A, Numeric B>                                                          \
  OP_FN auto name(A a, B b) {                                                              \
    return evaluate<rules::name##_rule>(a, b);                                             \
  }

namespace opsmith::autodiff {

template <class A, class B>
concept Operands = Numeric<A> && Numeric<B> && (Number<A> || Number<B>);

namespace internal {

OPSMITH_UNARY(negate, -x.raw, -1)
OPSMITH_UNARY(inverse, libm::near_reciprocal(x.raw), -(y* y))
OPSMITH_BINARY(add, a.raw + b.raw, 1, 1)
OPSMITH_BINARY(subtract, a.raw - b.raw, 1, -1)
OPSMITH_BINARY(multiply, (a.raw * b.raw), b, a)
OPSMITH_BINARY(divide, libm::divide(a.raw, b.raw), inverse(b), -(a* inverse(b) * inverse(b)))

template <class A, class B>
OP_FN A& update(A& variable, B value) {
  constexpr bool fits = Number<A> && std::is_assignable_v<A&, B>;
  static_assert(fits,
                "This local variable would lose a gradient. In a gather or scatter, add each term "
                "to the output: op.out += term. In a pointwise op, declare the variable as Real.");
  if constexpr (fits) variable = value;
  return variable;
}

}  // namespace internal

template <Number X>
OP_FN auto operator-(X x) {
  return internal::negate(x);
}

template <Number X>
OP_FN X operator+(X x) {
  return x;
}

#define OPSMITH_OPERATOR(symbol, function)    \
  template <class A, class B>                 \
    requires Operands<A, B>                   \
  OP_FN auto operator symbol(A a, B b) {      \
    return internal::function(a, b);          \
  }                                           \
  template <class A, class B>                 \
    requires Operands<A, B>                   \
  OP_FN A& operator symbol## = (A & a, B b) { \
    return internal::update(a, a symbol b);   \
  }
OPSMITH_OPERATOR(+, add)
OPSMITH_OPERATOR(-, subtract)
OPSMITH_OPERATOR(*, multiply)
OPSMITH_OPERATOR(/, divide)
#undef OPSMITH_OPERATOR

#define OPSMITH_COMPARISON(symbol)                          \
  template <class A, class B>                               \
    requires Operands<A, B>                                 \
  OP_FN bool operator symbol(A a, B b) {                    \
    using P = Plain<typename internal::Highest<A, B>::Raw>; \
    return P(detach(a)).raw symbol P(detach(b)).raw;        \
  }
OPSMITH_COMPARISON(<)
OPSMITH_COMPARISON(<=)
OPSMITH_COMPARISON(>)
OPSMITH_COMPARISON(>=)
OPSMITH_COMPARISON(==)
OPSMITH_COMPARISON(!=)
#undef OPSMITH_COMPARISON

}  // namespace opsmith::autodiff
