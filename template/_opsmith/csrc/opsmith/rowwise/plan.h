// What the build has proved about a rowwise op's function. probe.h says how.
#pragma once

#include "opsmith/core/declaration.h"

namespace opsmith::detail::rowwise {

constexpr int kMostReductions = 8;

// A mean is a sum that is then divided, and a minimum is a maximum of negated terms.
enum Kind : std::int32_t { kSum = 1, kMax = 2, kLogSumExp = 4 };

// The defaults hold of any function. Reductions are numbered in the order of their calls.
struct Plan {
  int reductions = kMostReductions;
  // A round is one sweep over the row. Reductions that need none of each other share one.
  int round[kMostReductions] = {0, 1, 2, 3, 4, 5, 6, 7};
  int kinds[kMostReductions] = {7, 7, 7, 7, 7, 7, 7, 7};  // the set of those that it may be
  // In backward, the directions in which each reduction's term, and last the outputs that have a
  // value for each element, may have a slope. Only those of per_row inputs and of results count.
  std::uint32_t slopes[kMostReductions + 1] = {};
  int saved = 0;  // how many numbers of each row forward saves for backward
  // Whether all elements of a row reach the same reductions and the same verdict of require(), and
  // give the same value to each per_row output. If not, forward checks each element.
  bool is_uniform = false;
  bool uses_position = true;

  constexpr int rounds() const {
    int count = 0;
    for (int k = 0; k < reductions; ++k) count = round[k] < count ? count : round[k] + 1;
    return count;
  }

  // Where a reduction starts among the numbers that forward saves of a row. A sum saves its result,
  // and the others their peak and total too.
  constexpr int saved_at(int reduction) const {
    int at = 0;
    for (int k = 0; k < reduction; ++k) at += kinds[k] & ~kSum ? 3 : 1;
    return at;
  }

  // Whether it takes a run of the function to tell some reduction's kind.
  constexpr bool has_mixed_kinds() const {
    bool found = false;
    for (int k = 0; k < reductions; ++k) found |= (kinds[k] & (kinds[k] - 1)) != 0;
    return found;
  }

  constexpr RowFacts facts() const {
    bool has_max = false;
    for (int k = 0; k < reductions; ++k) has_max |= kinds[k] == kMax;
    return {saved, uses_position, has_max};
  }
};

}  // namespace opsmith::detail::rowwise
