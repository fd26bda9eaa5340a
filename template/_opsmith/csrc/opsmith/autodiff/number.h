// The numbers that a kernel's maths runs on, and the chain rule.
//
// Forward runs on Plain. Derivatives run the same source on Dual, which nests for second order.
// All take the same steps on the value, so they take the same branches.
// Arguments go by value, since device code cannot refer to a constant at namespace scope.
#pragma once

#include <limits>
#include <utility>

#include "opsmith/base.h"

namespace opsmith::autodiff {

template <class T>
concept Builtin = std::is_arithmetic_v<T>;

template <class T>
concept Number = requires { T::kOrder; };

template <class T>
concept Numeric = Builtin<T> || Number<T>;

// A number that has its own way to apply a function, as a vector does to each component.
template <class T>
concept AppliesRules = T::kAppliesRules;

template <class F>
using BitsOf = std::conditional_t<sizeof(F) == 8, std::int64_t, std::int32_t>;

// A float or double with no derivative. Unlike a raw float, it keeps `0.5 * x` in its own type.
template <class F>
struct Plain {
  using Raw = F;
  static constexpr int kOrder = 0;

  // g++ keeps a const struct in memory, which stops vectorisation, unless a member is mutable.
  mutable F raw = 0;

  Plain() = default;
  template <Builtin T>
  OP_FN Plain(T value) : raw(static_cast<F>(value)) {
    if constexpr (std::is_same_v<T, bool> && !detail::kGpu) {
      // g++ 12 cannot vectorise the conversion of a comparison.
      raw = __builtin_bit_cast(F, __builtin_bit_cast(BitsOf<F>, F{1}) & -BitsOf<F>{value});
    }
  }

  // Integers saturate, and NaN gives the lowest, so that neither passes for a valid index.
  template <Builtin T>
  OP_FN explicit operator T() const {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      constexpr T lowest = std::numeric_limits<T>::lowest();
      constexpr T highest = std::numeric_limits<T>::max();
      if (!(raw > static_cast<F>(lowest))) return lowest;
      if (raw >= static_cast<F>(highest)) return highest;
    }
    return static_cast<T>(raw);
  }
};

template <class T>
concept Constant = Builtin<T> || (Number<T> && T::kOrder == 0);

// A tangent or a partial derivative. A dead one is skipped rather than multiplied, so 0 * inf
// never makes a NaN. Nearly all flags are known at compile time, and fold away.
template <class V>
struct Slope {
  V value = V(-0.0);  // compilers drop an added -0.0, but must keep a +0.0
  bool live = false;

  Slope() = default;
  OP_FN Slope(const V& value, bool live) : value(value), live(live) {}
  template <Numeric T>
  OP_FN Slope(T value) : value(value), live(true) {}
  template <class T>
  OP_FN Slope(const Slope<T>& other) : value(other.value), live(other.live) {}
};

// A partial derivative that exists only where `condition` holds.
template <Numeric T>
OP_FN Slope<T> only_if(bool condition, T value) {
  return {value, condition};
}

// What a rule returns for a function of several arguments: one derivative for each.
template <class First, class... Rest>
struct Partials {
  First first;
  Partials<Rest...> rest;
};
template <class Last>
struct Partials<Last> {
  Last first;
};

template <class First, class... Rest>
OP_FN Partials<First, Rest...> partials(First first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return {first};
  } else {
    return {first, partials(rest...)};
  }
}

namespace internal {

template <class T>
OP_FN T refuse_cast() {
  static_assert(sizeof(T) == 0, "This cast would lose a gradient. Write T(detach(x)) for T(x).");
  return {};
}

}  // namespace internal

// An array that is constructed with no loop. g++ would unroll that too late to see which slopes are
// dead, and then vectorise nothing.
template <class T, int N>
struct Several {
  T items[N];

  OP_FN Several() : Several(std::make_integer_sequence<int, N>{}) {}
  template <int... I>
  OP_FN explicit Several(std::integer_sequence<int, I...>) : items{(void(I), T())...} {}

  OP_FN T& operator[](int i) { return items[i]; }
  OP_FN const T& operator[](int i) const { return items[i]; }
};

// A value with its derivatives in N directions.
template <class V, int N>
struct Dual {
  using Raw = typename V::Raw;
  using Value = V;
  static constexpr int kOrder = V::kOrder + 1;
  static constexpr int kDirections = N;

  V value;
  Several<Slope<V>, N> tangents;

  Dual() = default;
  template <class T>
    requires Constant<T> || std::is_same_v<T, V>
  OP_FN Dual(T constant) : value(constant) {}

  template <Builtin T>
  OP_FN explicit operator T() const {
    return internal::refuse_cast<T>();
  }

  template <class... Slopes, class... Args>
  static OP_FN Dual chain(const V& value, const Partials<Slopes...>& slopes, const Args&... args) {
    Dual result(value);
    result.add_terms(slopes, args...);
    return result;
  }

 private:
  template <class Slopes, class Arg, class... Rest>
  OP_FN void add_terms(const Slopes& slopes, const Arg& arg, const Rest&... rest) {
    if constexpr (!Constant<Arg>) {
      const Slope<V> slope(slopes.first);
      add_term(slope, arg, std::make_integer_sequence<int, N>{});
    }
    if constexpr (sizeof...(Rest) > 0) add_terms(slopes.rest, rest...);
  }

  template <class Arg, int... I>
  OP_FN void add_term(const Slope<V>& slope, const Arg& arg, std::integer_sequence<int, I...>) {
    (add_product(tangents[I], slope, arg.tangents[I]), ...);
  }
};

// The value of `x`, with no gradient.
template <Numeric T>
OP_FN auto detach(T x) {
  if constexpr (Constant<T>) {
    return x;
  } else {
    return detach(x.value);
  }
}

// `condition ? a : b`, in a form that g++ vectorises. It cannot if it must choose between the
// addresses of two structs, or by a bool that is the same for the whole loop.
template <Number X>
OP_FN X choose(bool condition, const X& a, const X& b) {
#if defined(__CUDACC__)
  return condition ? a : b;
#else
  if constexpr (Constant<X>) {
    using F = typename X::Raw;
    using Bits = BitsOf<F>;
    const Bits mask = -Bits{condition};
    return __builtin_bit_cast(F, (__builtin_bit_cast(Bits, F{a.raw}) & mask) |
                                     (__builtin_bit_cast(Bits, F{b.raw}) & ~mask));
  } else {
    return choose(condition, a, b, std::make_integer_sequence<int, X::kDirections>{});
  }
#endif
}

template <class V>
OP_FN Slope<V> choose(bool condition, const Slope<V>& a, const Slope<V>& b) {
  return {choose(condition, a.value, b.value), bool((condition & a.live) | (!condition & b.live))};
}

template <class X, int... I>
OP_FN X choose(bool condition, const X& a, const X& b, std::integer_sequence<int, I...>) {
  X chosen(choose(condition, a.value, b.value));
  ((chosen.tangents[I] = choose(condition, a.tangents[I], b.tangents[I])), ...);
  return chosen;
}

// sum += a * b, unless either is dead.
template <class V>
OP_FN void add_product(Slope<V>& sum, const Slope<V>& a, const Slope<V>& b) {
  const bool live = a.live & b.live;
  const V product = a.value * b.value;
  if constexpr (Constant<V> && !detail::kGpu) {
    sum.value = sum.value + choose(live, product, V(-0.0));
  } else {
    sum.value = sum.value + (live ? product : V(-0.0));
  }
  sum.live |= live;
}

namespace internal {

template <class T>
constexpr int kOrderOf = -1;
template <Number T>
constexpr int kOrderOf<T> = T::kOrder;

template <class T, class... Rest>
struct HighestOf {
  using type = T;
};
template <class A, class B, class... Rest>
struct HighestOf<A, B, Rest...>
    : HighestOf<std::conditional_t<(kOrderOf<B> > kOrderOf<A>), B, A>, Rest...> {};

// The argument type that carries the most derivatives.
template <class... Args>
using Highest = typename HighestOf<Args...>::type;

template <class Rule>
concept HasBoth = requires(Plain<float> x) { Rule::both(x); };

template <class V, class T>
OP_FN V value_of(const T& x) {
  if constexpr (Constant<T>) {
    return V(x);
  } else {
    return x.value;
  }
}

}  // namespace internal

// Applies a function given as a rule: `value(args...)`, and `derivative(args..., result)`.
// A rule of one argument that finds the two more cheaply together may add `both(x)`.
template <class Rule, Numeric... Args>
OP_FN auto evaluate(Args... args) {
  using T = internal::Highest<Args...>;
  if constexpr (Builtin<T>) {
    using F = std::conditional_t<std::is_same_v<std::common_type_t<Args...>, float>, float, double>;
    return evaluate<Rule>(Plain<F>(args)...).raw;
  } else if constexpr (AppliesRules<T>) {
    return T::template apply<Rule>(args...);
  } else if constexpr (Constant<T>) {
    return T(Rule::value(T(args)...));
  } else if constexpr (Constant<typename T::Value> && internal::HasBoth<Rule>) {
    auto both = Rule::both(args.value...);
    return T::chain(both.first, both.rest, args...);
  } else {
    using V = typename T::Value;
    const V result = evaluate<Rule>(internal::value_of<V>(args)...);
    auto slopes = Rule::derivative(internal::value_of<V>(args)..., result);
    if constexpr (sizeof...(Args) == 1) {
      return T::chain(result, partials(slopes), args...);
    } else {
      return T::chain(result, slopes, args...);
    }
  }
}

}  // namespace opsmith::autodiff
