// The tensors in the `op` of a gather or a scatter.
#pragma once

#include "opsmith/custom/view.h"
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

// Something that terms are added to, and nothing else.
template <class Self>
struct Accumulator {
  template <Numeric Term>
  OP_FN void operator+=(Term term) {
    static_cast<Self*>(this)->add(term);
  }
  template <Numeric Term>
  OP_FN void operator-=(Term term) {
    static_cast<Self*>(this)->add(-term);
  }

  template <Numeric Term>
  OP_FN void operator=(Term) {
    static_assert(sizeof(Term) == 0,
                  "An output starts at zero and is only added to. Write op.out += term.");
  }
  template <class Term>
  OP_FN void operator*=(Term) {
    static_assert(sizeof(Term) == 0,
                  "An output is only added to. Scale each term: op.out += term * factor.");
  }
  template <class Term>
  OP_FN void operator/=(Term) {
    static_assert(sizeof(Term) == 0,
                  "An output is only added to. Scale each term: op.out += term / divisor.");
  }
};

template <class Add>
struct Target : Accumulator<Target<Add>> {
  using Accumulator<Target>::operator=;
  Add add;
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
  OP_FN auto splat(auto... index) const {
    const auto add = [=, *this](auto term) {
      const auto in_plane = [&](auto y, auto x, auto... leading) {
        auto row = between<typename K::Real>(y, this->sizes[Rank - 2]);
        auto column = between<typename K::Real>(x, this->sizes[Rank - 1]);
        share(term, [&](auto value) {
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
    return Target<std::remove_const_t<decltype(add)>>{{}, add};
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
    return Target<decltype(add)>{{}, add};
  }
};

// The one element of a gather's output that this call of forward() computes.
template <class K, int T>
struct Sum : Accumulator<Sum<K, T>> {
  using Accumulator<Sum>::operator=;
  static constexpr bool kPropagates = K::kGradients && K::template Of<T>::kDerived;

  OP_FN Sum(const K& kernel, [[maybe_unused]] auto... index) : kernel_(kernel) {
    if constexpr (kPropagates) total_ = kernel.template seed<T>(true, index...);
  }

  template <class Term>
  OP_FN void add([[maybe_unused]] Term term) {
    if (!kernel_.loop.adds_terms()) return;
    if constexpr (K::kPass == Pass::forward) {
      total_ += term;
    } else if constexpr (K::template kWritten<T>) {
      add_product(total_, K::contribution(term), typename K::Total(1));
    } else if constexpr (kPropagates && !Constant<Term>) {
      term.propagate(total_);
    }
  }

  OP_FN void finish([[maybe_unused]] auto... index) const {
    if constexpr (K::template kWritten<T>) kernel_.template store<T>(total_, index...);
  }

  template <class... I>
  OP_FN Sum& operator()(I...) {
    static_assert(
        sizeof...(I) > kMaxRank,
        "A gather computes one element of this output, so give no index: op.out += term.");
    return *this;
  }

 private:
  const K& kernel_;
  typename K::Total total_{};  // in a backward pass, the incoming gradient
};

}  // namespace opsmith::detail::derived
