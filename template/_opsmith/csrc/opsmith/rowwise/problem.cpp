#include "opsmith/rowwise/problem.h"

#include <algorithm>

namespace opsmith::detail::rowwise {

Problem::Problem(const Launch& launch, const Declaration& op)
    : reads(launch.reads), operands(launch.buffers.size()) {
  std::copy_n(launch.buffers[0].sizes + 1, 3, counts);
  int summed_dims = 3;
  Index votes = 0;
  for (int slot = 0; slot < std::ssize(operands); ++slot) {
    const Buffer& buffer = launch.buffers[slot];
    Operand& operand = operands[slot];
    const int size = size_of(buffer.dtype);
    operand.is_per_row = op.tensors[launch.pass.tensors[slot].like].per_row;
    if (!operand.is_per_row) length = buffer.sizes[0];
    operand.dtype = buffer.dtype;
    if (!buffer.present) continue;
    if (slot < reads) present |= std::uint64_t{1} << slot;
    if (buffer.sizes[0] == 0) continue;
    operand.data = static_cast<char*>(buffer.data);
    operand.stride = buffer.strides[0] * size;
    for (int dim = 0; dim < 3; ++dim) operand.row_strides[dim] = buffer.strides[dim + 1] * size;
    operand.is_summed = slot >= reads && counts[0] > 1 && operand.row_strides[0] == 0;
    if (operand.is_summed) {
      ++summed;
      const auto is_kept = [](Index stride) { return stride != 0; };
      summed_dims =
          std::find_if(operand.row_strides, operand.row_strides + 3, is_kept) - operand.row_strides;
    }
    if (!operand.is_per_row && operand.row_strides[0] != 0)
      votes += operand.stride > operand.row_strides[0] ? 1 : operand.stride > 0 ? -1 : 0;
  }
  for (int dim = 0; dim < 3; ++dim) (dim < summed_dims ? group_rows : groups) *= counts[dim];
  is_across = votes > 0;
}

}  // namespace opsmith::detail::rowwise
