// A tensor as a hand-written kernel sees it.
#pragma once

#include <math.h>

#include <algorithm>
#include <array>

#include "opsmith/core/bounds.h"
#include "opsmith/core/divider.h"
#include "opsmith/core/storage.h"
#include "opsmith/core/launch.h"
#include "opsmith/core/print.h"

namespace opsmith {

// The coordinates of element `i` of a row-major array of the given sizes.
template <class... Sizes>
OP_FN std::array<Index, sizeof...(Sizes)> unravel(Index i, Sizes... each) {
  const Index sizes[] = {each...};
  std::array<Index, sizeof...(Sizes)> coordinates{};
  const auto divide = [&]<class I>(I rest) {
    OP_UNROLL
    for (int dim = sizeof...(Sizes) - 1; dim > 0; --dim) {
      coordinates[dim] = rest % I(sizes[dim]);
      rest /= I(sizes[dim]);
    }
    coordinates[0] = rest;
  };
  // Division is several times faster in 32 bits.
  (i | ... | Index(each)) >> 32 == 0 ? divide(std::uint32_t(i)) : divide(i);
  return coordinates;
}

template <class T, int Rank>
struct View : detail::Bounds<Rank> {
  T* data = nullptr;
  Index strides[Rank ? Rank : 1] = {};  // in elements

  View(const detail::Buffer& buffer, const char* name)
      : detail::Bounds<Rank>{},
        data(static_cast<T*>(buffer.data)),
        name_(name),
        present_(buffer.present) {
    std::copy_n(buffer.sizes, buffer.rank, this->sizes);
    std::copy_n(buffer.strides, buffer.rank, strides);
    if (!present_) this->sizes[0] = 0;
    for (int dim = 0; dim < Rank; ++dim)
      divisors_[dim] = std::clamp<Index>(this->sizes[dim], 1, INT32_MAX);
  }

  // False for an input that is None, and for a gradient that nobody needs.
  OP_FN explicit operator bool() const { return present_; }
  OP_FN Index stride(int dim) const { return strides[this->dimension(dim)]; }
  OP_FN Index numel() const { return present_ ? detail::Bounds<Rank>::numel() : 0; }

  OP_FN T& operator()(auto... index) const {
    this->check(name_, index...);
    return unchecked(index...);
  }

  OP_FN T& unchecked(auto... index) const {
    Index offset = 0;
    [[maybe_unused]] int dim = 0;
    ((offset += index * strides[dim], ++dim), ...);
    return data[offset];
  }

  // Zero outside the tensor.
  OP_FN std::remove_const_t<T> padded(auto... index) const {
    return present_ && this->contains(index...) ? unchecked(index...) : T{};
  }

  // The coordinates of element `i`, counting in memory order if row-major or channels-last.
  OP_FN std::array<Index, Rank> coordinates(Index i) const {
    std::array<Index, Rank> result{};
    const auto divide = [&]<class I>(I rest) {
      const auto take = [&](int dim) {
        if constexpr (sizeof(I) == 4) {
          result[dim] = unsigned(divisors_[dim].take(rest));
        } else {
          result[dim] = rest % this->sizes[dim];
          rest /= this->sizes[dim];
        }
      };
      if constexpr (Rank > 1) {
        const bool channels_last = Rank > 3 && strides[1] < strides[Rank - 1];
        if (channels_last) take(1);
        OP_UNROLL
        for (int dim = Rank - 1; dim > 1; --dim) take(dim);
        if (!channels_last) take(1);
      }
      if constexpr (Rank > 0) result[0] = rest;
    };
    std::uint64_t(i) < INT32_MAX ? divide(int(i)) : divide(i);
    return result;
  }

 private:
  const char* name_;
  bool present_;
  Divisor divisors_[Rank ? Rank : 1];
};

}  // namespace opsmith
