// CPU memory that many threads add to.
//
// There are no atomics. Each thread sums into its own copy of a result, and the copies are added in
// a fixed order, so for one number of threads the bits are the same on every run.
#pragma once

#include <functional>
#include <span>

#include "opsmith/derived/summed_result.h"

namespace opsmith::detail {

template <class F>
class Overflow;

namespace derived {

// Adds a term, and looks for a long sum: see core/overflow.h.
template <class F>
OP_COLD void add_and_inspect(Overflow<F>& overflow, F* element, F value);

template <class F>
struct ThreadTarget {
  F* data = nullptr;                // offsets into it are those of the result
  bool doubles = false;             // `data` holds doubles, for long sums of floats
  Overflow<F>* overflow = nullptr;  // set in the sample of ranges that looks for long sums

  // Whether this range may add to data[offset] itself.
  OP_FN bool is_plain() const { return !doubles && !overflow; }

  // Right in every mode. The offset must be in range, even for a zero.
  OP_FN void add(Index offset, F value) const {
    if (sizeof(F) == 4 && doubles) {
      reinterpret_cast<double*>(data)[offset] += value;
    } else if (overflow) {
      add_and_inspect(*overflow, data + offset, value);
    } else {
      data[offset] += value;
    }
  }
};

// Calls run(targets, begin, end), on torch's threads, for ranges that cover the tasks 0 up to
// `tasks` once. Each result becomes the sum of what was added to the target at its position.
// F is the type that the call computes in.
template <class F>
void sum_on_threads(
    const Launch& launch, std::span<const SummedResult> results, Index tasks,
    Index elements_per_task,
    const std::function<void(std::span<const ThreadTarget<F>>, Index begin, Index end)>& run);

}  // namespace derived
}  // namespace opsmith::detail
