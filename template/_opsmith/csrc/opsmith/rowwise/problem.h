// A rowwise launch, for either device. host/rows.h says how its tensors come.
#pragma once

#include "opsmith/core/launch.h"

namespace opsmith::detail::rowwise {

struct Operand {
  char* data = nullptr;  // null: an absent input, or a result that nobody needs
  DType dtype = DType::float32;
  bool is_per_row = false;
  bool is_summed = false;
  Index stride = 0;  // in bytes: along the row, or between a row's saved numbers
  Index row_strides[3] = {};
};

// Rows are numbered by three coordinates, the first fastest. A *group* is `group_rows` rows in a
// run, over which the summed gradients are summed. With no such gradient there is one group.
struct Problem {
  Index length = 1;
  Index counts[3];
  Index group_rows = 1, groups = 1;
  int summed = 0;
  bool is_across = false;  // neighbouring rows are closer in memory than a row's own elements
  int reads;
  std::uint64_t present = 0;
  std::vector<Operand> operands;

  Problem(const Launch& launch, const Declaration& op);

  Index offset(const Operand& operand, Index row) const {
    const Index rest = row / counts[0];
    return row % counts[0] * operand.row_strides[0] + rest % counts[1] * operand.row_strides[1] +
           rest / counts[1] * operand.row_strides[2];
  }
};

}  // namespace opsmith::detail::rowwise
