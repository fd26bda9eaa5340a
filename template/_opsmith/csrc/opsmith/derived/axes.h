// How a tensor's declared shape relates to the loops of a gather or a scatter.
#pragma once

#include "opsmith/core/declaration.h"

namespace opsmith::detail::derived {

struct Axes {
  bool has_channels;  // it has the size of dimension 1 of `over`
  bool has_all;       // it has every size of `over`, so few elements add to each of its own
  bool has_others;    // it has sizes that `over` lacks, other than literals
  int summed;         // its dimension of the size `sum_over`, or -1

  // Whether the kernel is likely to have a loop of its own over it.
  constexpr bool is_looped() const { return has_others && !has_channels && summed < 0; }
};

// The tensor's first dimension along an axis, or -1.
constexpr int dimension_of(const TensorSpec& spec, int axis) {
  for (int dim = 0; dim < spec.kernel_rank(); ++dim) {
    if (spec.axes[dim] == axis) return dim;
  }
  return -1;
}

// Whether an input holds whole numbers, which may send any share of the terms to one element.
constexpr bool has_indices(const Declaration& op) {
  bool found = false;
  for (int i = 0; i < op.inputs; ++i)
    found |= !op.tensors[i].is_floating() && op.tensors[i].dtype != DType::boolean;
  return found;
}

template <class Glue>
constexpr Axes axes_of(int tensor) {
  const TensorSpec &spec = Glue::kOp.tensors[tensor], &over = Glue::kOp.tensors[Glue::kOver];
  Axes axes{over.kernel_rank() < 2 || dimension_of(spec, over.axes[1]) >= 0, true, false, -1};
  for (int dim = 0; dim < over.kernel_rank(); ++dim)
    axes.has_all &= dimension_of(spec, over.axes[dim]) >= 0;
  for (int dim = 0; dim < spec.kernel_rank(); ++dim)
    axes.has_others |= spec.axes[dim] > 0 && dimension_of(over, spec.axes[dim]) < 0;
  return axes;
}

}  // namespace opsmith::detail::derived
