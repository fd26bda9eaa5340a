// The tensors in the `op` of a gather or a scatter.
#pragma once

#include "opsmith/core/bounds.h"
#include "opsmith/derived/kernel.h"

namespace opsmith::detail::derived {

// A coordinate between pixels: the pixel at or before it, and how far past that it lies.
template <class Fraction>
struct Between {
  Index pixel;
  Fraction fraction;
};

// A coordinate that is far outside, or NaN, gets two pixels that are both outside.
template <class Real, Numeric X>
OP_FN auto between(X coordinate, Index size) {
  const Real position = detach(coordinate);
  const Real below = floor(position);
  const bool near = (below >= -1) & (below < size);
  return Between{static_cast<Index>(near ? below.raw : -2),
                 where(!isinf(position), coordinate - below, 0)};
}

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

// Calls body(y, x, leading indices...), given the indices with y and x last.
template <int Leading, class Body, class First, class... Rest>
OP_FN auto with_plane_first(const Body& body, First first, Rest... rest) {
  if constexpr (Leading == 0) {
    return body(first, rest...);
  } else {
    return with_plane_first<Leading - 1>(body, rest..., first);
  }
}

template <class K, int T, int Rank>
struct Input : Bounds<Rank> {
  const K& kernel;

  // False if the input is None. It then reads as zeros.
  OP_FN explicit operator bool() const { return kernel.slots[T].present; }

  OP_FN auto operator()(auto... index) const {
    return kernel.template read<T>(kernel.template check<T>(*this, as_index(index)...),
                                   as_index(index)...);
  }
  OP_FN auto unchecked(auto... index) const {
    return kernel.template read<T>(true, as_index(index)...);
  }
  OP_FN auto padded(auto... index) const {
    return kernel.template read<T>(kernel.template contains<T>(*this, as_index(index)...),
                                   as_index(index)...);
  }

  // Bilinear in the last two dimensions, in pixels, and zero outside.
  OP_FN auto sample(auto... index) const {
    const auto in_plane = [this](auto y, auto x, auto... leading) {
      auto [row, down] = between<typename K::Real>(y, this->sizes[Rank - 2]);
      auto [column, right] = between<typename K::Real>(x, this->sizes[Rank - 1]);
      return evaluate<bilinear_rule>(padded(leading..., row, column),
                                     padded(leading..., row, column + 1),
                                     padded(leading..., row + 1, column),
                                     padded(leading..., row + 1, column + 1), down, right);
    };
    return with_plane_first<Rank - 2>(in_plane, index...);
  }
};

// Something that terms are added to, and nothing else. A copy adds to the same place.
template <class Add>
struct Target {
  Add add;

  template <Numeric Term>
  OP_FN void operator+=(Term term) const {
    add(term);
  }
  template <Numeric Term>
  OP_FN void operator-=(Term term) const {
    add(-term);
  }

  template <Numeric Term>
  OP_FN void operator=(Term) const {
    static_assert(sizeof(Term) == 0,
                  "An output starts at zero and is only added to. Write op.out += term.");
  }
  template <class Term>
  OP_FN void operator*=(Term) const {
    static_assert(sizeof(Term) == 0,
                  "An output is only added to. Scale each term: op.out += term * factor.");
  }
  template <class Term>
  OP_FN void operator/=(Term) const {
    static_assert(sizeof(Term) == 0,
                  "An output is only added to. Scale each term: op.out += term / divisor.");
  }
  template <class... I>
  OP_FN const Target& operator()(I...) const {
    static_assert(
        sizeof...(I) > kMaxRank,
        "A gather computes one element of this output, so give no index: op.out += term.");
    return *this;
  }
};

// An output that any element may add to.
template <class K, int T, int Rank>
struct Output : Bounds<Rank> {
  const K& kernel;

  OP_FN auto operator()(auto... index) const {
    return target(kernel.template check<T>(*this, as_index(index)...), as_index(index)...);
  }
  OP_FN auto unchecked(auto... index) const { return target(true, as_index(index)...); }
  OP_FN auto padded(auto... index) const {
    return target(this->contains(index...), as_index(index)...);
  }

  // Spreads each term over the four pixels around the last two indices. What is outside is dropped.
  // A NaN coordinate has no place, so it makes the plane's first pixels NaN.
  OP_FN auto splat(auto... index) const {
    const auto add = [=, *this](auto term) {
      const auto in_plane = [&](auto y, auto x, auto... leading) {
        auto row = between<typename K::Real>(y, this->sizes[Rank - 2]);
        auto column = between<typename K::Real>(x, this->sizes[Rank - 1]);
        const bool lost = isnan(y) | isnan(x);
        row.pixel = lost ? 0 : row.pixel;
        column.pixel = lost ? 0 : column.pixel;
        share(term * typename K::Real(lost ? NAN : 1), [&](auto value) {
          share(row.fraction, [&](auto down) {
            share(column.fraction, [&](auto right) {
              padded(leading..., row.pixel, column.pixel) += value * (1 - down) * (1 - right);
              padded(leading..., row.pixel, column.pixel + 1) += value * (1 - down) * right;
              padded(leading..., row.pixel + 1, column.pixel) += value * down * (1 - right);
              padded(leading..., row.pixel + 1, column.pixel + 1) += value * down * right;
            });
          });
        });
      };
      with_plane_first<Rank - 2>(in_plane, index...);
    };
    return Target<std::remove_const_t<decltype(add)>>{add};
  }

  template <class Term>
  OP_FN void operator+=(Term) const {
    static_assert(sizeof(Term) == 0,
                  "Say where in this output the term goes: op.out(i, j) += term.");
  }

 private:
  OP_FN auto target(bool inside, auto... index) const {
    auto add = [&kernel = kernel, inside, index...](auto term) {
      kernel.template scatter<T>(term, inside, index...);
    };
    return Target<decltype(add)>{add};
  }
};

// The one element of a gather's output that this call of forward() computes.
template <class K, int T>
class Sum {
 public:
  // What `op` holds. It points here, so that a copy of `op` adds to the same sum.
  struct Adder {
    Sum* sum;

    template <class Term>
    OP_FN void operator()(Term term) const {
      sum->add(term);
    }
  };

  template <class... I>
  OP_FN explicit Sum(const K& kernel, [[maybe_unused]] I... index) : kernel_(kernel) {
    if constexpr (kPropagates) seed_ = kernel.template seed<T>(true, index...);
  }

  OP_FN void finish([[maybe_unused]] auto... index) {
    if constexpr (K::template kWritten<T>) {
      if constexpr (K::kChunked) total_.add(pending_);
      kernel_.template store<T>(total_.value(), index...);
    }
  }

 private:
  using F = typename K::Float;
  static constexpr bool kPropagates = K::kGradients && K::template Of<T>::kDerived;

  template <class Term>
  OP_FN void add([[maybe_unused]] Term term) {
    if (!kernel_.loop.adds_terms()) return;
    if constexpr (K::template kWritten<T> && K::kChunked) {
      // One term from each turn of a chunk is a short sum, which a plain add does well enough.
      const int turn = kernel_.loop.turn();
      if (turn <= 0 || turn <= last_turn_) total_.add(pending_), pending_ = -0.0;
      pending_ += K::contribution(term);
      last_turn_ = turn;
    } else if constexpr (K::template kWritten<T>) {
      total_.add(K::contribution(term));
    } else if constexpr (kPropagates && !Constant<Term>) {
      term.propagate(seed_);
    }
  }

  const K& kernel_;
  Slope<typename K::Value> seed_;
  RunningSum<F> total_;
  F pending_ = 0;
  int last_turn_ = -1;
};

template <class K, int T>
using OwnElement = Target<typename Sum<K, T>::Adder>;

}  // namespace opsmith::detail::derived
