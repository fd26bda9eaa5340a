// Which results may hold long sums, judged from the shapes.
//
// A result whose elements must get many terms is summed in doubles. Elsewhere, and where the call
// is in doubles already, a sample of the adds finds the long sums: see core/overflow.h.
#pragma once

#include "opsmith/derived/launch.h"

namespace opsmith::detail::derived {

// The least number of terms that a launch is likely to add: most kernels reach every element.
inline Index count_terms(const Launch& launch, Index elements) {
  for (const Buffer& buffer : launch.buffers) elements = std::max(elements, buffer.numel());
  return elements;
}

// The terms that each element of `tensor` gets if the kernel pairs it with all of `other`. In
// a[N, D] b[M, D] -> [N, M], that is M for a. In x[T] taps[K] -> [T], it is K for x.
template <class Glue>
Index count_pairings(const Launch& launch, int tensor, int other) {
  const TensorSpec* specs = Glue::kOp.tensors;
  const auto has = [&](int which, int axis) { return dimension_of(specs[which], axis) >= 0; };
  const auto own = launch.host.kernel_shape(tensor), theirs = launch.host.kernel_shape(other);
  Index looped = 1, covered = 1, spread = 1;
  for (std::size_t dim = 0; dim < theirs.size(); ++dim) {
    const int axis = specs[other].axes[dim];
    if (!has(tensor, axis)) (has(Glue::kOver, axis) ? covered : looped) *= theirs[dim];
  }
  // A window or a sample spreads its terms over the axes that only this tensor has.
  for (std::size_t dim = 0; dim < own.size(); ++dim) {
    const int axis = specs[tensor].axes[dim];
    if (!has(other, axis) && !has(Glue::kOver, axis)) spread *= own[dim];
  }
  return looped * std::max<Index>(covered / spread, 1);
}

template <class Glue>
bool must_be_long(const Launch& launch, Index elements, Summed summed) {
  const Index numel = launch.buffers[summed.slot].numel();
  if (count_terms(launch, elements) / numel > 2 * kLongSum) return true;
  for (int other = 0; other < Glue::kOp.inputs; ++other) {
    if (launch.buffers[other].data &&
        count_pairings<Glue>(launch, summed.tensor, other) > 4 * kLongSum)
      return true;
  }
  return false;
}

template <class Glue>
bool depends_on_indices(Summed summed) {
  return has_indices(Glue::kOp) && !axes_of<Glue>(summed.tensor).has_all;
}

}  // namespace opsmith::detail::derived
