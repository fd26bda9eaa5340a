// The tensors in the `op` of a gather or a scatter.
#pragma once

#include "opsmith/core/bounds.h"
#include "opsmith/derived/interpolate.h"
#include "opsmith/derived/kernel.h"

namespace opsmith::detail::derived {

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
    return kernel.template read<T>(this->contains(index...), as_index(index)...);
  }

  // Linear along each dimension that is given a coordinate: see interpolate.h.
  OP_FN auto sample(auto... index) const {
    return interpolation::sample<typename K::Real, Rank>(*this, index...);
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
    static_assert(
        sizeof(Term) == 0,
        "An output is only added to. Scale each term: op.out += term / divisor. To divide "
        "by a sum, declare `sums` and do that in finish().");
  }
  template <class Term, class... Position>
  OP_FN void max(Term, Position...) const {
    static_assert(sizeof(Term) == 0,
                  "This is a sum. For a maximum, declare it in answers.yml like real[N, C] max.");
  }
  template <class Term, class... Position>
  OP_FN void min(Term, Position...) const {
    static_assert(sizeof(Term) == 0,
                  "This is a sum. For a minimum, declare it in answers.yml like real[N, C] min.");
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

  // Spreads each term over the pixels that sample() would read.
  OP_FN auto splat(auto... index) const {
    const auto add = [=, *this](auto term) {
      interpolation::splat<typename K::Real, Rank>(*this, term, index...);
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
    if constexpr (K::template kWritten<T>) kernel_.template store<T>(total_.value(), index...);
  }

 private:
  using F = typename K::Float;
  static constexpr bool kPropagates = K::kGradients && K::template Of<T>::kDerived;

  template <class Term>
  OP_FN void add([[maybe_unused]] Term term) {
    if constexpr (K::template kWritten<T>) {
      total_.add(K::contribution(term));
    } else if constexpr (kPropagates && !Constant<Term>) {
      term.propagate(seed_);
    }
  }

  const K& kernel_;
  Slope<typename K::Value> seed_;
  RunningSum<F> total_;
};

template <class K, int T>
using OwnElement = Target<typename Sum<K, T>::Adder>;

}  // namespace opsmith::detail::derived
