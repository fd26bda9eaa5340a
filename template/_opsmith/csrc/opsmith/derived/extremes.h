// Outputs that take the maximum or the minimum of their terms, in place of the sum.
//
// The forward pass finds each element's *leader*: its best value, the lowest position that has it,
// and how many terms tie for both. A derivative is then that of a sum. It has the leading terms,
// each divided by their number, and skips the others. For the terms 2, 7, 7 the leader is 7 with
// two ties, so the derivatives are those of 7 / 2 + 7 / 2.
//
// A derivative's kernel knows a leading term by its value, so every kernel must round alike. The
// build therefore compiles such an op with no fused multiply-adds and no vector maths library.
#pragma once

#include <cstring>

#include "opsmith/derived/tensors.h"

namespace opsmith::detail::derived {

using Word = unsigned long long;  // as CUDA's atomics spell it

// Values and positions as unsigned *keys*, of which the larger is the better. Integer atomics then
// find the best, with the same result in any order. A value's key is never 0, which means no term.
template <class F>
struct Keys {
  using Key = std::conditional_t<sizeof(F) == 4, unsigned, Word>;
  static constexpr Key kSign = Key{1} << (8 * sizeof(F) - 1);
  static constexpr Key kNaN = ~Key{0};  // it beats every number
  static constexpr Word kFlip = ~Word{0} >> 1;

  // A float's bits grow with its magnitude, so those of a negative one are inverted.
  static OP_FN Key of_value(F value, Reduction reduction) {
    if (value != value) return kNaN;
    if (value == 0) return kSign;  // of either sign
    if (reduction == Reduction::min) value = -value;
    Key bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & kSign ? ~bits : bits | kSign;
  }

  static OP_FN F to_value(Key key, Reduction reduction) {
    if (key == 0 || key == kSign) return 0;
    const Key bits = key & kSign ? key ^ kSign : ~key;
    F value;
    memcpy(&value, &bits, sizeof bits);
    return reduction == Reduction::min ? -value : value;
  }

  static OP_FN Word of_position(Index position) { return Word(position) ^ kFlip; }
  static OP_FN Index to_position(Word key) { return Index(key ^ kFlip); }
};

// Where any thread may offer a term, each step needs the last one's result, and so its own launch.
enum class Search : int { values, positions, ties };

// The leaders of one tensor's elements: three arrays that start at zero, in its memory order.
struct Leaders {
  void* values;     // keys
  Word* positions;  // keys too, or null if the tensor has no index
  Word* ties;       // null unless a derivative will follow
  Index strides[8];

  template <class... I>
  OP_FN Index offset(I... index) const {
    Index total = 0;
    [[maybe_unused]] int dim = 0;
    ((total += index * strides[dim], ++dim), ...);
    return total;
  }
};

// What the kernels of a stage get, where it has `Count` maxima and minima: see stages.h.
template <class Params, int Count>
struct StageParams : Params {
  Search _search;
  Leaders _leaders[Count ? Count : 1];
};

template <class Key>
OP_FN Key peek(const Key* element) {
  return *static_cast<const volatile Key*>(element);
}

OP_FN void count_one([[maybe_unused]] Word* element) {
#if defined(__CUDA_ARCH__)
  atomicAdd(element, Word{1});
#elif !defined(__CUDACC__)
  __atomic_fetch_add(element, 1, __ATOMIC_RELAXED);
#endif
}

// A term's keys, or a leader's. Without an index, every position's key is 0.
template <class F, Reduction R, bool Indexed>
struct Candidate {
  using Key = typename Keys<F>::Key;

  Key value = 0;
  Word position = 0;

  template <class Term>
  static OP_FN Candidate of(Term term, Index position) {
    return {Keys<F>::of_value(Plain<F>(detach(term)).raw, R),
            Indexed ? Keys<F>::of_position(position) : 0};
  }
  static OP_FN Candidate leading(const Leaders& leaders, Index offset) {
    return {static_cast<const Key*>(leaders.values)[offset],
            Indexed ? leaders.positions[offset] : 0};
  }

  OP_FN bool ties(const Candidate& other) const {
    return value == other.value && position == other.position;
  }
  OP_FN bool beats(const Candidate& other) const {
    return value > other.value || (value == other.value && position > other.position);
  }
};

// An element that terms are offered to. A copy offers to the same place.
template <Reduction R, bool Indexed, class Offer>
struct ExtremeTarget {
  Offer offer;

  template <Numeric Term, class... Position>
  OP_FN void max(Term term, Position... position) const {
    static_assert(R == Reduction::max || sizeof(Term) == 0,
                  "This is declared min. Write op.out.min(term), or declare it max.");
    take(term, position...);
  }
  template <Numeric Term, class... Position>
  OP_FN void min(Term term, Position... position) const {
    static_assert(R == Reduction::min || sizeof(Term) == 0,
                  "This is declared max. Write op.out.max(term), or declare it min.");
    take(term, position...);
  }

  template <Numeric Term>
  OP_FN void operator+=(Term) const {
    refuse<Term>();
  }
  template <Numeric Term>
  OP_FN void operator-=(Term) const {
    refuse<Term>();
  }
  template <Numeric Term>
  OP_FN void operator=(Term) const {
    refuse<Term>();
  }
  template <class... I>
  OP_FN const ExtremeTarget& operator()(I...) const {
    static_assert(
        sizeof...(I) > kMaxRank,
        "A gather computes one element of this output, so give no index: op.out.max(term).");
    return *this;
  }

 private:
  template <class Term>
  static OP_FN void refuse() {
    static_assert(R != Reduction::max || sizeof(Term) == 0,
                  "This is a maximum, not a sum. Offer it each term: op.out.max(term).");
    static_assert(R != Reduction::min || sizeof(Term) == 0,
                  "This is a minimum, not a sum. Offer it each term: op.out.min(term).");
  }

  template <class Term, class... Position>
  OP_FN void take(Term term, Position... position) const {
    static_assert(!Indexed || sizeof...(Position) == 1,
                  "This has an index. Give each term its position: op.out.max(term, position).");
    static_assert(Indexed || sizeof...(Position) == 0,
                  "Give one term at a time. For a position, declare an index after this tensor in "
                  "answers.yml, as in `index: int64[N] argmax`.");
    constexpr bool whole = (std::is_integral_v<Position> && ...);
    static_assert(whole, "A position is a whole number. Write Index(detach(floor(x))).");
    if constexpr (whole) offer(term, (Index(position) + ... + Index{0}));
  }
};

// A maximum or minimum that any element may offer terms to.
template <class K, int T, int Rank, Reduction R, bool Indexed>
struct ExtremeOutput : Bounds<Rank> {
  const K& kernel;
  const Leaders& leaders;
  Search search;

  template <class... I>
  OP_FN auto operator()(I... index) const {
    return target(kernel.template check<T>(*this, as_index(index)...), as_index(index)...);
  }
  template <class... I>
  OP_FN auto unchecked(I... index) const {
    return target(true, as_index(index)...);
  }
  template <class... I>
  OP_FN auto padded(I... index) const {
    return target(this->contains(index...), as_index(index)...);
  }

  template <class... I>
  OP_FN auto splat(I...) const {
    static_assert(sizeof...(I) > kMaxRank,
                  "splat() adds, so it needs a sum. Offer a term to each pixel: "
                  "op.out.padded(i, j).max(term).");
    return ExtremeTarget<R, Indexed, Offer>{};
  }
  template <class Term, class... Position>
  OP_FN void max(Term, Position...) const {
    static_assert(sizeof(Term) == 0, "Say where the term goes: op.out(i, j).max(term).");
  }
  template <class Term, class... Position>
  OP_FN void min(Term, Position...) const {
    static_assert(sizeof(Term) == 0, "Say where the term goes: op.out(i, j).min(term).");
  }
  template <class Term>
  OP_FN void operator+=(Term term) const {
    ExtremeTarget<R, Indexed, Offer>{} += term;
  }

 private:
  using F = typename K::Float;
  using Entry = Candidate<F, R, Indexed>;

  // It holds no pointer to the output, which may be a copy that does not last.
  struct Offer {
    const K* kernel;
    const Leaders* leaders;
    Search search;
    bool inside;
    Index at[Rank ? Rank : 1];

    template <class Term>
    OP_FN void operator()(Term term, Index position) const {
      if (inside) take(term, Entry::of(term, position), std::make_index_sequence<Rank>{});
    }

    template <class Term, std::size_t... Dim>
    OP_FN void take([[maybe_unused]] Term term, Entry entry, std::index_sequence<Dim...>) const {
      const Index offset = leaders->offset(at[Dim]...);
      auto* value = static_cast<typename Entry::Key*>(leaders->values) + offset;
      if constexpr (K::kPass != Pass::forward) {
        if (!entry.ties(Entry::leading(*leaders, offset))) return;
        const Plain<F> share = 1 / F(leaders->ties[offset]);
        kernel->template scatter<T>(term * share, true, at[Dim]...);
      } else if (search == Search::values) {
        raise_to(value, entry.value, peek(value));
      } else if (search == Search::positions) {
        Word* position = leaders->positions + offset;
        if (Indexed && entry.value == *value) raise_to(position, entry.position, peek(position));
      } else if (entry.ties(Entry::leading(*leaders, offset))) {
        count_one(leaders->ties + offset);
      }
    }
  };

  template <class... I>
  OP_FN ExtremeTarget<R, Indexed, Offer> target(bool inside, I... index) const {
    return {{&kernel, &leaders, search, inside, {index...}}};
  }
};

// The one element of a gather's maximum or minimum that this call computes. It sees every term, so
// it finds the leader in registers.
template <class K, int T, Reduction R, bool Indexed>
class Extreme {
 public:
  struct Offer {
    Extreme* extreme;

    template <class Term>
    OP_FN void operator()(Term term, Index position) const {
      extreme->take(term, position);
    }
  };

  template <class... I>
  OP_FN Extreme(const K& kernel, const Leaders& leaders, I... index)
      : leaders_(leaders), offset_(leaders.offset(index...)), sum_(kernel, index...) {
    if constexpr (!kSearches) {
      best_ = Entry::leading(leaders, offset_);
      ties_ = leaders.ties[offset_];
    }
  }

  template <class... I>
  OP_FN void finish([[maybe_unused]] I... index) {
    if constexpr (kSearches) {
      static_cast<typename Entry::Key*>(leaders_.values)[offset_] = best_.value;
      if constexpr (Indexed) leaders_.positions[offset_] = best_.position;
      if (leaders_.ties) leaders_.ties[offset_] = ties_;
    } else {
      sum_.finish(index...);
    }
  }

 private:
  using F = typename K::Float;
  using Entry = Candidate<F, R, Indexed>;
  static constexpr bool kSearches = K::kPass == Pass::forward;

  template <class Term>
  OP_FN void take(Term term, Index position) {
    const Entry entry = Entry::of(term, position);
    if constexpr (kSearches) {
      if (entry.beats(best_)) best_ = entry, ties_ = 0;
      ties_ += entry.ties(best_);
    } else if (entry.ties(best_)) {
      const typename Sum<K, T>::Adder add{&sum_};
      add(term * Plain<F>(1 / F(ties_)));
    }
  }

  const Leaders& leaders_;
  Index offset_;
  Sum<K, T> sum_;
  Entry best_;
  Word ties_ = 0;
};

template <class K, int T, Reduction R, bool Indexed>
using OwnExtreme = ExtremeTarget<R, Indexed, typename Extreme<K, T, R, Indexed>::Offer>;

// Stands in `op` for a tensor that this function may not write, to say what to do instead.
template <bool IsIndex>
struct Unwritable {
  template <class Term>
  static OP_FN void refuse() {
    static_assert(!IsIndex || sizeof(Term) == 0,
                  "An index is not written by hand. Give each term of its maximum or minimum a "
                  "position: op.out.max(term, position).");
    static_assert(IsIndex || sizeof(Term) == 0,
                  "This op has `sums`, so forward() adds to those. Write the outputs in finish().");
  }

  template <Numeric Term>
  OP_FN void operator=(Term) const {
    refuse<Term>();
  }
  template <class Term>
  OP_FN void operator+=(Term) const {
    refuse<Term>();
  }
  template <class Term, class... Position>
  OP_FN void max(Term, Position...) const {
    refuse<Term>();
  }
  template <class Term, class... Position>
  OP_FN void min(Term, Position...) const {
    refuse<Term>();
  }
  template <class... I>
  OP_FN Unwritable operator()(I...) const {
    return {};
  }
  template <class... I>
  OP_FN Unwritable padded(I...) const {
    return {};
  }
};

}  // namespace opsmith::detail::derived
