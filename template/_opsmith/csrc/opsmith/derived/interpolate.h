// sample() and splat(): linear interpolation along one, two or three axes.
//
// Each argument is first located on its axis. In op.x.sample(n, 2.25, border(x)), that gives
//
//   n            Exact{n}
//   2.25         Between{pixel 2, fraction 0.25}
//   border(x)    Between{...}, of x clipped to the axis
//
// Two coordinates make four corners. Bit 1 of a corner's number says whether it takes pixel 2 or 3,
// and bit 0 does the same for x. Each corner is then an ordinary padded() access.
#pragma once

#include <concepts>
#include <utility>

#include "opsmith/autodiff/tree.h"
#include "opsmith/core/bounds.h"

// A namespace of its own, so that ADL on `op` does not offer these names to a user's calls.
namespace opsmith::detail::interpolation {

// What border() and flattened() return.
template <class X>
struct Border {
  X coordinate;
};

template <class... X>
struct Flattened {
  Index start;
  Index sizes[sizeof...(X)];
  Partials<X...> coordinates;
};

template <class X>
constexpr bool kIsCoordinate = Numeric<X>;
template <class X>
constexpr bool kIsCoordinate<Border<X>> = true;

// A located argument has kCoordinates fractions, and an index() for each corner. `lost` moves every
// interpolated axis to pixel 0.
struct Exact {
  static constexpr int kCoordinates = 0;

  Index pixel;

  OP_FN Index index(int, bool) const { return pixel; }
};

template <class Fraction>
struct Between {
  static constexpr int kCoordinates = 1;

  Index pixel;    // at or before the coordinate
  Fraction past;  // how far the coordinate lies past it

  OP_FN Index index(int corner, bool lost) const { return (lost ? 0 : pixel) + (corner & 1); }
  template <int I>
  OP_FN const Fraction& fraction() const {
    return past;
  }
};

// Located arguments, for several axes in a row.
struct NoAxes {
  static constexpr int kCoordinates = 0;

  OP_FN void indices(Index*, int, bool) const {}
};

template <class First, class Rest>
struct Axes {
  static constexpr int kCoordinates = First::kCoordinates + Rest::kCoordinates;

  First first;
  Rest rest;

  OP_FN void indices(Index* at, int corner, bool lost) const {
    at[0] = first.index(corner >> Rest::kCoordinates, lost);
    rest.indices(at + 1, corner, lost);
  }
  template <int I>
  OP_FN const auto& fraction() const {
    if constexpr (I < First::kCoordinates) {
      return first.template fraction<I>();
    } else {
      return rest.template fraction<I - First::kCoordinates>();
    }
  }
};

// A point in a plane that lies row-major along one dimension.
template <int Rank, class Point>
struct InPlane {
  static constexpr int kCoordinates = Point::kCoordinates;

  Index start;
  Index sizes[Rank];
  Point point;

  // -1 for a pixel outside the plane. It is found unsigned, because such a pixel may be anything.
  OP_FN Index index(int corner, bool lost) const {
    Index at[Rank];
    point.indices(at, corner, lost);
    bool inside = true;
    std::uint64_t offset = 0;
    OP_UNROLL
    for (int dim = 0; dim < Rank; ++dim) {
      inside &= (at[dim] >= 0) & (at[dim] < sizes[dim]);
      offset = offset * sizes[dim] + at[dim];
    }
    return inside ? Index(start + offset) : -1;
  }
  template <int I>
  OP_FN const auto& fraction() const {
    return point.template fraction<I>();
  }
};

// A coordinate that is far outside, or NaN, gets two pixels that are both outside.
template <class Real, Numeric X>
OP_FN auto between(X coordinate, Index size) {
  const Real position = detach(coordinate);
  const Real below = floor(position);
  const bool near = (below >= -1) & (below < size);
  auto past = where(!isinf(position), coordinate - below, 0);
  return Between<decltype(past)>{static_cast<Index>(near ? below.raw : -2), past};
}

template <class Real>
struct Locator {
  template <class X>
  static OP_FN auto locate(const X& x, [[maybe_unused]] Index size) {
    static_assert(Numeric<X>,
                  "Give sample() and splat() an index, a coordinate, border(...) or flattened(...) "
                  "for each dimension.");
    if constexpr (std::is_integral_v<X>) {
      return Exact{Index(x)};
    } else if constexpr (Numeric<X>) {
      return between<Real>(x, size);
    } else {
      return Exact{};
    }
  }

  // As in grid_sample, there is no gradient at either end or beyond it. NaN is at neither end.
  template <class X>
  static OP_FN auto locate(const Border<X>& x, Index size) {
    if constexpr (std::is_integral_v<X>) {
      return Exact{clamp(Index(x.coordinate), Index{0}, size - 1)};
    } else {
      const Real position = detach(x.coordinate), last = size - 1;
      const bool before = position <= 0, after = position >= last;
      return between<Real>(where(before | after, before ? Real(0) : last, x.coordinate), size);
    }
  }

  template <class... X>
  static OP_FN auto locate(const Flattened<X...>& x, Index) {
    auto point = locate_all(x.coordinates, x.sizes);
    InPlane<sizeof...(X), decltype(point)> plane{x.start, {}, point};
    OP_UNROLL
    for (int dim = 0; dim < int(sizeof...(X)); ++dim) plane.sizes[dim] = x.sizes[dim];
    return plane;
  }

  template <class First, class... Rest>
  static OP_FN auto locate_all(const Partials<First, Rest...>& arguments, const Index* sizes) {
    auto first = locate(arguments.first, sizes[0]);
    if constexpr (sizeof...(Rest) == 0) {
      return Axes<decltype(first), NoAxes>{first, {}};
    } else {
      auto rest = locate_all(arguments.rest, sizes + 1);
      return Axes<decltype(first), decltype(rest)>{first, rest};
    }
  }
};

template <class Real, int Rank, class... X>
OP_FN auto locate(const Bounds<Rank>& bounds, X... arguments) {
  static_assert(sizeof...(X) == Rank,
                "Give one index or coordinate for each dimension in answers.yml. A leading ... is "
                "one, and so is flattened(...).");
  auto point = Locator<Real>::locate_all(partials(arguments...), bounds.sizes);
  static_assert(decltype(point)::kCoordinates <= 3,
                "At most three coordinates are interpolated. Give the other dimensions an Index.");
  return point;
}

template <class Tensor, class Point, int... Dim>
OP_FN auto at_corner(const Tensor& tensor, const Point& point, int corner, bool lost,
                     std::integer_sequence<int, Dim...>) {
  Index at[sizeof...(Dim)];
  point.indices(at, corner, lost);
  return tensor.padded(at[Dim]...);
}

// Each rule takes the values at the corners, and then the fractions. It is one node of a tree, so
// each coordinate is differentiated once.
struct linear_rule {
  template <class V>
  static OP_FN V value(V v0, V v1, V x) {
    return (1 - x) * v0 + x * v1;
  }
  template <class V>
  static OP_FN auto derivative(V v0, V v1, V x, V) {
    return partials(1 - x, x, v1 - v0);
  }
};

struct bilinear_rule {
  template <class V>
  static OP_FN V value(V v00, V v01, V v10, V v11, V y, V x) {
    return (1 - y) * ((1 - x) * v00 + x * v01) + y * ((1 - x) * v10 + x * v11);
  }
  template <class V>
  static OP_FN auto derivative(V v00, V v01, V v10, V v11, V y, V x, V) {
    return partials((1 - y) * (1 - x), (1 - y) * x, y * (1 - x), y * x,
                    (1 - x) * (v10 - v00) + x * (v11 - v01),
                    (1 - y) * (v01 - v00) + y * (v11 - v10));
  }
};

struct trilinear_rule {
  template <class V>
  static OP_FN V value(V v000, V v001, V v010, V v011, V v100, V v101, V v110, V v111, V z, V y,
                       V x) {
    return (1 - z) * bilinear_rule::value(v000, v001, v010, v011, y, x) +
           z * bilinear_rule::value(v100, v101, v110, v111, y, x);
  }
  template <class V>
  static OP_FN auto derivative(V v000, V v001, V v010, V v011, V v100, V v101, V v110, V v111, V z,
                               V y, V x, V) {
    const V w00 = (1 - y) * (1 - x), w01 = (1 - y) * x, w10 = y * (1 - x), w11 = y * x;
    return partials((1 - z) * w00, (1 - z) * w01, (1 - z) * w10, (1 - z) * w11, z * w00, z * w01,
                    z * w10, z * w11,
                    bilinear_rule::value(v100 - v000, v101 - v001, v110 - v010, v111 - v011, y, x),
                    bilinear_rule::value(v010 - v000, v011 - v001, v110 - v100, v111 - v101, z, x),
                    bilinear_rule::value(v001 - v000, v011 - v010, v101 - v100, v111 - v110, z, y));
  }
};

// input.sample(arguments...)
template <class Real, int Rank, class Tensor, class... X>
OP_FN auto sample(const Tensor& input, X... arguments) {
  if constexpr ((std::is_integral_v<X> && ...)) {
    return input.padded(arguments...);
  } else {
    const auto point = locate<Real, Rank>(input, arguments...);
    const auto at = [&](int corner) {
      return at_corner(input, point, corner, false, std::make_integer_sequence<int, Rank>{});
    };
    constexpr int count = decltype(point)::kCoordinates;
    if constexpr (count == 0) {
      return at(0);
    } else if constexpr (count == 1) {
      return evaluate<linear_rule>(at(0), at(1), point.template fraction<0>());
    } else if constexpr (count == 2) {
      return evaluate<bilinear_rule>(at(0), at(1), at(2), at(3), point.template fraction<0>(),
                                     point.template fraction<1>());
    } else {
      return evaluate<trilinear_rule>(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7),
                                      point.template fraction<0>(), point.template fraction<1>(),
                                      point.template fraction<2>());
    }
  }
}

template <class Point, int... I>
OP_FN bool has_nan(const Point& point, std::integer_sequence<int, I...>) {
  return (false | ... | isnan(point.template fraction<I>()));
}

// Calls body(fractions...), each through share(), since every corner uses it.
template <class Point, class Body, class... Shared>
OP_FN void share_fractions(const Point& point, const Body& body, Shared... shared) {
  if constexpr (sizeof...(Shared) == Point::kCoordinates) {
    body(shared...);
  } else {
    share(point.template fraction<sizeof...(Shared)>(),
          [&](auto next) { share_fractions(point, body, shared..., next); });
  }
}

// Calls add(corner, its part of `value`) for each corner whose number starts with these bits.
template <class Add, class Value>
OP_FN void split(const Add& add, int corner, Value value) {
  add(corner, value);
}

template <class Add, class Value, class Fraction, class... Rest>
OP_FN void split(const Add& add, int corner, Value value, Fraction fraction, Rest... rest) {
  split(add, 2 * corner, value * (1 - fraction), rest...);
  split(add, 2 * corner + 1, value * fraction, rest...);
}

// output.splat(arguments...) += term
// A NaN coordinate has no place, so it makes the first pixels of every interpolated axis NaN.
template <class Real, int Rank, class Tensor, class Term, class... X>
OP_FN void splat(const Tensor& output, Term term, X... arguments) {
  if constexpr ((std::is_integral_v<X> && ...)) {
    output.padded(arguments...) += term;
  } else {
    const auto point = locate<Real, Rank>(output, arguments...);
    const bool lost =
        has_nan(point, std::make_integer_sequence<int, decltype(point)::kCoordinates>{});
    const auto add = [&](int corner, auto part) {
      at_corner(output, point, corner, lost, std::make_integer_sequence<int, Rank>{}) += part;
    };
    share(term * Real(lost ? NAN : 1), [&](auto value) {
      share_fractions(point, [&](auto... fractions) { split(add, 0, value, fractions...); });
    });
  }
}

template <int I, class List>
OP_FN const auto& argument(const List& list) {
  if constexpr (I == 0) {
    return list.first;
  } else {
    return argument<I - 1>(list.rest);
  }
}

template <class I>
OP_FN Index as_size(I size) {
  static_assert(std::is_integral_v<I>,
                "A plane's sizes are whole numbers. Write flattened(start, H, W, y, x).");
  return as_index(size);
}

template <class... X>
OP_FN Flattened<X...> make_plane(Index start, X... coordinates) {
  static_assert(
      (kIsCoordinate<X> && ...),
      "A plane takes indices, coordinates or border(...). Write flattened(start, H, W, y, x).");
  return {start, {}, partials(coordinates...)};
}

// The list holds the start, a size for each Dim, and a coordinate for each.
template <class List, int... Dim>
OP_FN auto unpack_plane(const List& list, std::integer_sequence<int, Dim...>) {
  auto plane = make_plane(list.first, argument<1 + sizeof...(Dim) + Dim>(list)...);
  ((plane.sizes[Dim] = as_size(argument<1 + Dim>(list))), ...);
  return plane;
}

template <class... X>
OP_FN auto make_flattened(X... arguments) {
  constexpr int count = sizeof...(X);
  static_assert(count == 3 || count == 5 || count == 7,
                "Write flattened(start, L, x), flattened(start, H, W, y, x) or "
                "flattened(start, D, H, W, z, y, x).");
  return unpack_plane(partials(arguments...), std::make_integer_sequence<int, (count - 1) / 2>{});
}

// Parameters that take a user-defined conversion, which loses to any standard one.
struct AnyInteger {
  Index value;
  template <std::integral I>
  OP_FN AnyInteger(I value) : value(value) {}
};

struct AnyFloat {
  double value;
  template <std::floating_point F>
  OP_FN AnyFloat(F value) : value(value) {}
};

struct Anything {
  template <class T>
  OP_FN Anything(const T&) {}
};

// These are common words, so they give way to a user's own. ADL never searches this namespace, and
// it is reached only from the global one, so any name in the op's namespace hides them. Beside a
// global function they are overloads, with the weakest parameters that can serve.
namespace words {

// In place of a coordinate: clips it to its axis, as grid_sample's padding_mode="border" does.
template <class... X>
  requires(sizeof...(X) == 1 && (Number<X> && ...))
OP_FN auto border(X... coordinate) {
  return Border<X...>{coordinate...};
}
OP_FN Border<double> border(AnyFloat coordinate) { return {coordinate.value}; }
OP_FN Border<Index> border(AnyInteger index) { return {index.value}; }

template <class... X, bool kValid = false>
OP_FN auto border(const Flattened<X...>&) {
  static_assert(kValid, "In a plane, write flattened(start, H, W, border(y), border(x)).");
  return Border<Index>{};
}
template <bool kValid = false>
OP_FN auto border(Anything, Anything, Anything = 0) {
  static_assert(kValid, "border() takes one coordinate. Write border(y), border(x).");
  return Border<Index>{};
}

// In place of one index: a plane that lies row-major along that dimension, from `start`.
template <std::integral Start, class... X>
  requires(!(std::is_integral_v<X> && ...))
OP_FN auto flattened(Start start, X... rest) {
  return make_flattened(Index(start), rest...);
}
OP_FN auto flattened(AnyInteger start, AnyInteger L, AnyInteger x) {
  return make_flattened(start.value, L.value, x.value);
}
OP_FN auto flattened(AnyInteger start, AnyInteger H, AnyInteger W, AnyInteger y, AnyInteger x) {
  return make_flattened(start.value, H.value, W.value, y.value, x.value);
}
OP_FN auto flattened(AnyInteger start, AnyInteger D, AnyInteger H, AnyInteger W, AnyInteger z,
                     AnyInteger y, AnyInteger x) {
  return make_flattened(start.value, D.value, H.value, W.value, z.value, y.value, x.value);
}

}  // namespace words
}  // namespace opsmith::detail::interpolation

using namespace opsmith::detail::interpolation::words;
