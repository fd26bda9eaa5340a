// Keeps long sums in CPU memory accurate, at almost no cost to short ones.
//
// Nothing says beforehand which elements of a scatter's output will get many terms. So about one
// add in 64 looks at its element. If that has grown far beyond the term, its value moves to an
// accurate sum on the side, and it starts again from zero. Of 10^7 terms of 0.1, no float then
// holds more than a few hundred.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "opsmith/core/running_sum.h"

namespace opsmith::detail {

// A sum this many times its latest term is a long one.
constexpr int kLongSum = 64;

// One thread's side sums, for one array.
template <class F>
class Overflow {
 public:
  Overflow(F* data, Index numel) : data_(data), numel_(numel) {}

  // Returns how many adds to let pass before the next look. That varies, or it could keep missing
  // an element that gets, say, every other term.
  OP_COLD int inspect(F* element, F term) noexcept {
    if (std::abs(*element) > kLongSum * std::abs(term) && term != 0) {
      side_sum(element - data_).add(*element);
      *element = 0;
    }
    random_ = random_ * 1664525 + 1013904223;
    return 1 + (random_ >> 25);
  }

  // Adds the side sums back.
  void restore() {
    for (Block& block : blocks_) {
      for (Index i = 0; i < kBlock && block.first + i < numel_; ++i) {
        block.sums[i].add(data_[block.first + i]);
        data_[block.first + i] = block.sums[i].value();
      }
    }
  }

 private:
  static constexpr Index kBlock = 32;

  struct Block {
    Index first;
    std::array<RunningSum<F>, kBlock> sums{};
  };

  RunningSum<F>& side_sum(Index offset) {
    numbers_.resize(cdiv(numel_, kBlock));
    std::uint32_t& number = numbers_[offset / kBlock];
    if (number == 0) {
      blocks_.push_back({offset / kBlock * kBlock});
      number = blocks_.size();
    }
    return blocks_[number - 1].sums[offset % kBlock];
  }

  F* data_;
  Index numel_;
  std::uint32_t random_ = 0;
  std::vector<std::uint32_t> numbers_;  // of the blocks, from 1. Most stretches need none
  std::vector<Block> blocks_;
};

}  // namespace opsmith::detail
