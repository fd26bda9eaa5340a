// Which results of a GPU launch may hold long sums, judged from the shapes.
//
// A result whose elements must get many terms is small, and is summed in doubles. Where a tensor of
// indices decides, or the call is in doubles already, an OverflowTable finds the long sums.
#pragma once

#include "opsmith/derived/launch.h"

namespace opsmith::detail::derived {

// The least number of terms that a launch is likely to add: most kernels reach every element.
inline Index count_terms(const Launch& launch, Index elements) {
  for (const Buffer& buffer : launch.buffers) elements = std::max(elements, buffer.numel());
  return elements;
}

// Whether an input other than `tensor` lies along an axis.
constexpr bool is_shared(const Declaration& op, int tensor, int axis) {
  bool found = false;
  for (int i = 0; i < op.inputs; ++i)
    found |= i != tensor && dimension_of(op.tensors[i], axis) >= 0;
  return found;
}

// In a product such as a[N, D] b[M, D] -> [N, M], each element of a's gradient gets M terms. This
// is that number, or 1 if the tensor has an axis that only it has, as an image under a window does.
template <class Glue, int Rank>
Index terms_in_product(const Domain<Rank>& domain, int tensor) {
  const TensorSpec &spec = Glue::kOp.tensors[tensor], &over = Glue::kOp.tensors[Glue::kOver];
  for (int dim = 0; dim < spec.kernel_rank(); ++dim) {
    const int axis = spec.axes[dim];
    if (dimension_of(over, axis) < 0 && !is_shared(Glue::kOp, tensor, axis)) return 1;
  }
  Index terms = 1;
  for (int dim = 0; dim < Rank; ++dim) {
    if (dimension_of(spec, over.axes[dim]) < 0 && is_shared(Glue::kOp, tensor, over.axes[dim]))
      terms *= domain.sizes[dim];
  }
  return terms;
}

template <class Glue, int Rank>
bool must_be_long(const Launch& launch, const Domain<Rank>& domain, Summed summed) {
  return count_terms(launch, domain.count) / launch.buffers[summed.slot].numel() > 2 * kLongSum ||
         terms_in_product<Glue>(domain, summed.tensor) > kLongSum * kLongSum;
}

template <class Glue>
bool depends_on_indices(Summed summed) {
  return has_indices(Glue::kOp) && !axes_of<Glue>(summed.tensor).has_all;
}

}  // namespace opsmith::detail::derived
