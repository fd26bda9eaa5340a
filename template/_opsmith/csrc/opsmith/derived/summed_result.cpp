#include "opsmith/derived/summed_result.h"

#include "opsmith/core/overflow.h"

namespace opsmith::detail::derived {
namespace {

bool has_axis(const TensorSpec& spec, int axis) {
  return std::count(spec.axes, spec.axes + spec.kernel_rank(), axis) > 0;
}

// The terms that each element of `tensor` gets if the kernel pairs it with all of `other`. In
// a[N, D] b[M, D] -> [N, M], that is M for a. In x[T] taps[K] -> [T], it is K for x.
Index count_pairings(const Launch& launch, const Declaration& op, int over, int tensor, int other) {
  const auto has = [&](int which, int axis) { return has_axis(op.tensors[which], axis); };
  const auto own = launch.host.kernel_shape(tensor), theirs = launch.host.kernel_shape(other);
  Index looped = 1, covered = 1, spread = 1;
  for (std::size_t dim = 0; dim < theirs.size(); ++dim) {
    const int axis = op.tensors[other].axes[dim];
    if (!has(tensor, axis)) (has(over, axis) ? covered : looped) *= theirs[dim];
  }
  // A window or a sample spreads its terms over the axes that only this tensor has.
  for (std::size_t dim = 0; dim < own.size(); ++dim) {
    const int axis = op.tensors[tensor].axes[dim];
    if (!has(other, axis) && !has(over, axis)) spread *= own[dim];
  }
  return looped * std::max<Index>(covered / spread, 1);
}

}  // namespace

SummedResult describe_sums(const Launch& launch, const Declaration& op, int over, int slot) {
  const Buffer& result = launch.buffers[slot];
  if (!result.data) return {&result, 0, false, false};
  const int tensor = launch.pass.tensors[slot].like;

  // Most kernels reach every element of every tensor.
  Index terms = 1;
  for (Index size : launch.host.kernel_shape(over)) terms *= size;
  for (const Buffer& buffer : launch.buffers) terms = std::max(terms, buffer.numel());

  bool is_long = terms / result.numel() > 2 * kLongSum, has_indices = false;
  for (int input = 0; input < op.inputs; ++input) {
    is_long = is_long || (launch.buffers[input].data &&
                          count_pairings(launch, op, over, tensor, input) > 4 * kLongSum);
    has_indices |= !op.tensors[input].is_floating() && op.tensors[input].dtype != DType::boolean;
  }

  // A tensor that has every size of `over` gets few terms on each element, whatever the indices.
  bool covers_over = true;
  for (int dim = 0; dim < op.tensors[over].kernel_rank(); ++dim)
    covers_over &= has_axis(op.tensors[tensor], op.tensors[over].axes[dim]);
  return {&result, terms, is_long, has_indices && !covers_over};
}

}  // namespace opsmith::detail::derived
