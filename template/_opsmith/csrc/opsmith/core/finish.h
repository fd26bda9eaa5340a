// The last step of a sum that GPU blocks have left in parts.
#pragma once

#include <span>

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
// Neighbours of the same sizes, such as the gradients of a weight and a bias, share a launch.
void finish(std::span<const PartialSums> all, const Launch& launch);

inline void finish(const PartialSums& sums, const Launch& launch) {
  finish(std::span(&sums, 1), launch);
}

}  // namespace opsmith::detail
