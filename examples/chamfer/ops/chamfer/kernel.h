#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

constexpr bool kZeroOutputs = false;
constexpr bool kZeroGradients = false;

template <class F>
struct alignas(4 * sizeof(F)) Point {  // aligned, to load in one instruction
  F x, y, z;
};

template <class T>
OP_FN Point<Acc<T>> load_point(const View<const T, 3>& points, Index batch, Index i) {
  return {Acc<T>(points(batch, i, 0)), Acc<T>(points(batch, i, 1)), Acc<T>(points(batch, i, 2))};
}

// From differences: expanding the square would cancel badly for near points far from the origin.
template <class F>
OP_FN F squared_distance(const Point<F>& p, const Point<F>& q) {
  const F x = p.x - q.x, y = p.y - q.y, z = p.z - q.z;
  return x * x + y * y + z * z;
}

// As in torch.min, the first of equals wins, and a NaN beats every number.
template <class F>
OP_FN bool is_nearer(F distance, F best) {
  return distance < best || (distance != distance && best == best);
}

// One direction of the op: from each of the points `from` to the set `to`.
template <class T>
struct Search {
  View<const T, 3> from, to;
  View<T, 2> distance;
  View<Index, 2> index;
};

// One direction's part of the backward. The sums are in Acc<T>, and empty if not needed.
template <class T>
struct Pull {
  View<const T, 3> from, to;
  View<const Index, 2> index;
  View<const T, 2> grad;
  View<Acc<T>, 3> sum_from, sum_to;

  OP_FN void add_point(Index batch, Index i, const auto& add) const {
    const Index j = index(batch, i);
    for (int axis = 0; axis < 3; ++axis) {
      const Acc<T> gap = Acc<T>(from(batch, i, axis)) - Acc<T>(to(batch, j, axis));
      const Acc<T> term = 2 * Acc<T>(grad(batch, i)) * gap;
      if (sum_from.numel()) add(sum_from(batch, i, axis), term);
      if (sum_to.numel()) add(sum_to(batch, j, axis), -term);
    }
  }
};

}  // namespace OP_NAMESPACE
