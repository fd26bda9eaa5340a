// A result that many threads add to: see atomic_sums.cuh for the GPU, and thread_sums.h for the
// CPU.
//
// One whose elements must get many terms is summed in doubles. Elsewhere, and where the call is in
// doubles already, a sample of the adds finds the long sums: see core/overflow.h.
#pragma once

#include "opsmith/core/context.h"

namespace opsmith::detail::derived {

struct SummedResult {
  const Buffer* result;  // dense. If it is absent or empty, its `data` is null and it is skipped
  Index terms;           // about how many adds it gets in all
  bool is_long;          // the shapes show that its elements get many terms
  bool by_indices;       // the data may send any share of the terms to one element
};

// What the shapes say of the result in `slot`, if the kernel runs over the declared tensor `over`.
SummedResult describe_sums(const Launch& launch, const Declaration& op, int over, int slot);

// Zeroed scratch memory.
template <class T>
T* zeros(Index count, const Launch& launch) {
  void* data = launch.host.scratch(count * sizeof(T));
  fill_zero(data, count * sizeof(T), launch);
  return static_cast<T*>(data);
}

// Zeros in the compute type for a result's sums: the result itself, unless it has 16 bits.
template <class F>
F* zeroed_sums(const Buffer& result, const Launch& launch) {
  if (size_of(result.dtype) != sizeof(F)) return zeros<F>(result.numel(), launch);
  fill_zero(result.data, result.numel() * sizeof(F), launch);
  return static_cast<F*>(result.data);
}

}  // namespace opsmith::detail::derived
