// Reverse mode with no tape. A load remembers where its gradient goes, each operator builds a
// node that holds its partial derivatives, and `+=` walks the term that it is given.
// Nodes hold their children by value, and the compiler flattens the whole tree into registers.
#pragma once

#include "opsmith/autodiff/passes.h"
#include "opsmith/core/running_sum.h"

namespace opsmith::autodiff {
namespace internal {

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
      return Node<V, Slopes, Partials<Args...>>(value, slopes, partials(args...));
    } else {
      return detach(value);  // so that the failed build ends soon
    }
  }
};

template <class V, class Slopes, class Children>
struct Node : Tree<V> {
  static constexpr int kNodes = 1 + kNodesOf<Children>;

  Slopes slopes{};
  Children children{};

  OP_FN Node(const V& value, const Slopes& slopes, const Children& children)
      : Tree<V>{value}, slopes(slopes), children(children) {}
  // A constant is any tree whose leaves are all dead. That lets `c ? a * b : 0` compile.
  Node() = default;
  template <Constant T>
  OP_FN Node(T constant) : Tree<V>{V(constant)} {}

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

  Sink gradient{};
  bool live = false;

  OP_FN Load(const V& value, const Sink& gradient, bool live)
      : Tree<V>{value}, gradient(gradient), live(live) {}
  Load() = default;
  template <Constant T>
  OP_FN Load(T constant) : Tree<V>{V(constant)} {}

  OP_FN void propagate(const Slope<V>& adjoint) const {
    auto part = detail::written_part(adjoint);
    gradient.add(live & part.live, part.value.raw);
  }
};

// The sum of the adjoints that reach a value. It may be long, if they come from a loop.
template <class V>
class AdjointSum {
 public:
  OP_FN void add(const Slope<V>& adjoint) {
    value_.add(adjoint.live ? detach(adjoint.value).raw : 0);
    live_ |= adjoint.live;
    if constexpr (V::kOrder > 0) {
      const auto dot = detail::written_part(adjoint);
      dot_.add(dot.live ? dot.value.raw : 0);
      dot_live_ |= dot.live;
    }
  }

  OP_FN Slope<V> total() const {
    V sum(value_.value());
    if constexpr (V::kOrder > 0) sum.tangents[0] = {dot_.value(), dot_live_};
    return {sum, live_};
  }

 private:
  detail::RunningSum<typename V::Raw> value_, dot_;
  bool live_ = false, dot_live_ = false;
};

// The leaf that share() hands to its body.
template <class V>
struct Shared : Tree<V> {
  static constexpr int kNodes = 1;

  AdjointSum<V>* adjoints = nullptr;

  OP_FN Shared(const V& value, AdjointSum<V>* adjoints) : Tree<V>{value}, adjoints(adjoints) {}
  Shared() = default;
  template <Constant T>
  OP_FN Shared(T constant) : Tree<V>{V(constant)} {}

  OP_FN void propagate(const Slope<V>& adjoint) const {
    if (adjoints) adjoints->add(adjoint);
  }
};

}  // namespace internal

// Calls body(u) with u equal to `value`, whose gradient is found once however often u is used.
template <Numeric T, class Body>
OP_FN void share(T value, const Body& body) {
  if constexpr (internal::kNodesOf<T> > 0) {
    using V = typename T::Value;
    internal::AdjointSum<V> adjoints;
    internal::Shared<V> shared(value.value, &adjoints);
    static_assert(std::is_void_v<decltype(body(shared))>,
                  "Add to the outputs inside share(). It returns nothing.");
    body(shared);
    value.propagate(adjoints.total());
  } else {
    body(value);
  }
}

}  // namespace opsmith::autodiff
