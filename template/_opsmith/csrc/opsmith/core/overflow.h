// Keeps long sums in CPU memory accurate, at almost no cost to short ones.
//
// Nothing says beforehand which elements of a scatter's output will get many terms. So a sample
// of the work, about 1%, takes slower adds, which look at their elements. One that has
// grown far beyond the term moves to an accurate sum on the side, and starts again from zero. Of
// 10^7 terms of 0.1, no float then holds more than a few hundred.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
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

  void inspect(F* element, F term) {
    if (std::abs(*element) > kLongSum * std::abs(term) && term != 0) {
      side_sum(element - data_).add(*element);
      *element = 0;
    }
    Seen& seen = seen_[(element - data_) % seen_.size()];
    if (seen.element != element || seen.stretch != stretch_) seen = {element, stretch_, 0};
    repeats_ = std::max(repeats_, ++seen.count);
  }

  // Ends one stretch of the sample, and returns the most terms that it added to any one element.
  Index end_sample() {
    ++stretch_;
    return std::exchange(repeats_, 1);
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

  struct Seen {
    F* element;
    Index stretch, count;
  };

  struct Block {
    Index first;
    std::array<RunningSum<F>, kBlock> sums{};
  };

  RunningSum<F>& side_sum(Index offset) {
    if (numbers_.empty()) numbers_.resize(cdiv(numel_, kBlock));
    std::uint32_t& number = numbers_[offset / kBlock];
    if (number == 0) {
      blocks_.push_back({offset / kBlock * kBlock});
      number = blocks_.size();
    }
    return blocks_[number - 1].sums[offset % kBlock];
  }

  F* data_;
  Index numel_;
  Index stretch_ = 0, repeats_ = 1;
  std::array<Seen, 256> seen_{};
  std::vector<std::uint32_t> numbers_;  // of the blocks, from 1. Most stretches need none
  std::vector<Block> blocks_;
};

}  // namespace opsmith::detail
