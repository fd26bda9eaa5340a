// The last step of a sum that GPU blocks have left in parts.
#pragma once

#include "opsmith/core/launch.h"

namespace opsmith::detail {

// `parts` holds `count` dense arrays, each of `numel` floats or doubles.
struct PartialSums {
  const void* parts;
  bool are_doubles;
  Index count;
  Index numel;
  void* result;
  DType dtype;
  Index stride = numel;  // from one part to the next
};

// result[i] = parts[0][i] + parts[1][i] + ..., in a fixed order.
void finish(const PartialSums& sums, const Launch& launch);

}  // namespace opsmith::detail
