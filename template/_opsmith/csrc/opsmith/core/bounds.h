// A tensor's sizes, and the checks on an index into it.
#pragma once

#include <initializer_list>

#include "opsmith/base.h"

namespace opsmith::detail {

[[noreturn]] OP_COLD inline void throw_index_error(const char* name,
                                                   std::initializer_list<Index> index,
                                                   std::initializer_list<Index> sizes) {
  const auto list = [](std::initializer_list<Index> values) {
    std::string text;
    for (Index value : values) text += (text.empty() ? "" : ", ") + std::to_string(value);
    return "[" + text + "]";
  };
  throw IndexError{"index " + list(index) + " is out of range for " + name + ", of shape " +
                   list(sizes)};
}

template <class I>
OP_FN auto as_index(I index) {
  static_assert(std::is_integral_v<I>,
                "An index is a whole number. Write Index(detach(floor(x))), or use sample().");
  if constexpr (std::is_integral_v<I>) {
    return Index(index);
  } else {
    return Index{};
  }
}

template <int Rank>
struct Bounds {
  Index sizes[Rank ? Rank : 1];

  // As in PyTorch, a negative dimension counts from the end.
  static OP_FN Index dimension(int dim) {
    return checked_position(dim < 0 && dim >= -Rank ? dim + Rank : dim, Rank, "dimensions");
  }

  OP_FN Index size(int dim) const { return sizes[dimension(dim)]; }

  OP_FN Index numel() const {
    Index count = 1;
    for (int dim = 0; dim < Rank; ++dim) count *= sizes[dim];
    return count;
  }

  template <class... I>
  OP_FN bool contains(I... index) const {
    static_assert(sizeof...(I) == Rank,
                  "Give one index for each dimension in answers.yml. A leading ... is one.");
    return contains_from<0>(as_index(index)...);
  }

  template <class... I>
  OP_FN void check([[maybe_unused]] const char* name, I... index) const {
    if (contains(index...)) return;
#if defined(__CUDA_ARCH__)
    assert_in_range(false);
    __builtin_unreachable();
#else
    [[maybe_unused]] int dim = 0;
    throw_index_error(name, {as_index(index)...}, {(void(index), sizes[dim++])...});
#endif
  }

 private:
  template <int Dim, class... Rest>
  OP_FN bool contains_from(Index first, Rest... rest) const {
    const bool others = contains_from<Dim + 1>(rest...);
    const Index size = sizes[Dim];
#if defined(__CUDA_ARCH__)
    return others & (std::uint64_t(first) < std::uint64_t(size));
#else
    // Signed comparisons, which the compiler drops where a loop implies them.
    return (first >= 0) & (first < size) & others;
#endif
  }
  template <int Dim>
  OP_FN bool contains_from() const {
    return true;
  }
};

}  // namespace opsmith::detail
