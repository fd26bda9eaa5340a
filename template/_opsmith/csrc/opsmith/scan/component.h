// A scan's vectors. The user's function is run for one component at a time, so a vector holds only
// that one. Its type keeps it out of all that must be the same for every component: a state or an
// output that is one number, and the condition of a branch.
#pragma once

#include "opsmith/autodiff/functions.h"
#include "opsmith/scan/operands.h"

namespace opsmith::autodiff {

template <class T>
struct Component;

namespace internal {

template <class T>
constexpr bool kIsVector = false;
template <class T>
constexpr bool kIsVector<Component<T>> = true;

// A number stands for all components.
template <class T>
OP_FN const auto& own_part(const T& x) {
  if constexpr (kIsVector<T>) {
    return x.part;
  } else {
    return x;
  }
}

// Applies a function to one component of each argument.
template <class Function, class... Args>
OP_FN auto map_components(const Function& function, const Args&... args) {
  using Result = decltype(function(own_part(args)...));
  if constexpr ((std::is_same_v<Args, Component<Result>> || ...) && Number<Result> &&
                detail::kGpu) {
    SharedOperands<Result>* shared = nullptr;
    const auto find = [&]<class X>(const X& x) {
      if constexpr (std::is_same_v<X, Component<Result>>) shared = shared ? shared : x.shared;
    };
    const auto operand = [&]<class X>(const X& x) {
      if constexpr (kIsVector<X>) {
        return x.part;
      } else {
        return shared ? shared->share(x) : x;
      }
    };
    (find(args), ...);
    return Component<Result>(function(operand(args)...), shared);
  } else {
    return Component<Result>(function(own_part(args)...));
  }
}

}  // namespace internal

// T is a number, or bool for the result of a comparison.
template <class T>
struct Component {
  static constexpr int kOrder = 16 + internal::kOrderOf<T>;  // above that of any one number
  static constexpr bool kAppliesRules = true;

  // Keep this struct trivially copyable. With an operator= that sets only `part`, nvcc 12.8
  // and 13.0 may lose `shared`, and compile the whole step to a trap.
  T part = {};
  SharedOperands<T>* shared = nullptr;

  Component() = default;
  OP_FN Component(const T& part, SharedOperands<T>* shared) : part(part), shared(shared) {}
  template <Numeric Other>
    requires std::is_convertible_v<decltype(internal::own_part(std::declval<Other>())), T>
  OP_FN Component(const Other& other) : part(internal::own_part(other)) {}

  template <Numeric X>
    requires(!internal::kIsVector<X>)
  OP_FN operator X() const {
    static_assert(
        sizeof(X) == 0,
        "This is a vector, where one number is needed. Write op.sum(vector), keep it in a "
        "new `auto` variable, or choose with where(condition, a, b) in place of if and ?:.");
    return {};
  }

  template <class Rule, class... Args>
  static OP_FN auto apply(const Args&... args) {
    return internal::map_components([](auto... each) { return evaluate<Rule>(each...); }, args...);
  }
};

template <class T>
OP_FN auto detach(Component<T> x) {
  return Component<decltype(detach(x.part))>(detach(x.part));
}

template <class T>
OP_FN Component<T> choose(bool condition, const Component<T>& a, const Component<T>& b) {
  return {choose(condition, a.part, b.part), a.shared};
}

template <Numeric A, Numeric B>
OP_FN auto where(Component<bool> condition, A a, B b) {
  return internal::map_components([](auto... each) { return where(each...); }, condition, a, b);
}

OP_FN Component<bool> operator!(Component<bool> x) { return !x.part; }

template <class A, class B>
concept VectorOperands = Operands<A, B> && (internal::kIsVector<A> || internal::kIsVector<B>);

#define OPSMITH_OF_COMPONENTS(symbol)                                \
  template <class A, class B>                                        \
    requires VectorOperands<A, B>                                    \
  OP_FN Component<bool> operator symbol(A a, B b) {                  \
    return bool(internal::own_part(a) symbol internal::own_part(b)); \
  }
OPSMITH_OF_COMPONENTS(<)
OPSMITH_OF_COMPONENTS(<=)
OPSMITH_OF_COMPONENTS(>)
OPSMITH_OF_COMPONENTS(>=)
OPSMITH_OF_COMPONENTS(==)
OPSMITH_OF_COMPONENTS(!=)
OPSMITH_OF_COMPONENTS(&)
OPSMITH_OF_COMPONENTS(|)
OPSMITH_OF_COMPONENTS(&&)
OPSMITH_OF_COMPONENTS(||)
#undef OPSMITH_OF_COMPONENTS

}  // namespace opsmith::autodiff
