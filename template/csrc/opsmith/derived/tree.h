// Reverse mode with no tape. A load remembers where its gradient goes, each operator builds a
// node that holds its partial derivatives, and `+=` walks the term that it is given.
// Nodes hold their children by value, and the compiler flattens the whole tree into registers.
#pragma once

#include "opsmith/math/passes.h"

namespace opsmith {
namespace detail::derived {

constexpr int kMaxNodes = 300;

template <class V, class Slopes, class Children>
struct Node;

template <class T>
constexpr int kNodesOf = 0;
template <class T>
  requires requires { T::kNodes; }
constexpr int kNodesOf<T> = T::kNodes;
template <class... T>
constexpr int kNodesOf<Partials<T...>> = (kNodesOf<T> + ...);

template <class V>
struct Tree {
  using Raw = typename V::Raw;
  using Value = V;
  static constexpr int kOrder = 100;  // above any dual number

  V value;

  template <Builtin T>
  OP_FN explicit operator T() const {
    return refuse_cast<T>();
  }

  template <class Slopes, class... Args>
  static OP_FN auto chain(const V& value, const Slopes& slopes, const Args&... args) {
    constexpr bool small = (kNodesOf<Args> + ...) < kMaxNodes;
    static_assert(small,
                  "This term is too large: a value is differentiated anew at each use. Write "
                  "share(value, [&](auto u) { ... }) to do that once.");
    if constexpr (small) {
      return Node<V, Slopes, Partials<Args...>>{{value}, slopes, partials(args...)};
    } else {
      return detach(value);  // so that the failed build ends soon
    }
  }
};

template <class V, class Slopes, class Children>
struct Node : Tree<V> {
  static constexpr int kNodes = 1 + kNodesOf<Children>;

  Slopes slopes;
  Children children;

  OP_FN void propagate(const Slope<V>& adjoint) const { visit(adjoint, slopes, children); }

 private:
  template <class S, class C>
  static OP_FN void visit(const Slope<V>& adjoint, const S& slopes, const C& children) {
    if constexpr (!Constant<decltype(children.first)>) {
      Slope<V> slope(slopes.first);
      children.first.propagate({adjoint.value * slope.value, bool(adjoint.live & slope.live)});
    }
    if constexpr (requires { children.rest; }) visit(adjoint, slopes.rest, children.rest);
  }
};

template <class V, class Sink>
struct Load : Tree<V> {
  static constexpr int kNodes = 1;

  Sink gradient;
  bool live;

  OP_FN void propagate(const Slope<V>& adjoint) const {
    auto part = written_part(adjoint);
    gradient.add(live & part.live, part.value.raw);
  }
};

template <class V>
struct Shared : Tree<V> {
  static constexpr int kNodes = 1;

  Slope<V>* total;

  OP_FN void propagate(const Slope<V>& adjoint) const { add_product(*total, adjoint, Slope<V>(1)); }
};

}  // namespace detail::derived

// Calls body(u) with u equal to `value`, whose gradient is found once however often u is used.
template <Numeric T, class Body>
OP_FN void share(T value, const Body& body) {
  if constexpr (detail::derived::kNodesOf<T> > 0) {
    using V = typename T::Value;
    Slope<V> total;
    detail::derived::Shared<V> shared{{value.value}, &total};
    static_assert(std::is_void_v<decltype(body(shared))>,
                  "Add to the outputs inside share(). It returns nothing.");
    body(shared);
    value.propagate(total);
  } else {
    body(value);
  }
}

}  // namespace opsmith
