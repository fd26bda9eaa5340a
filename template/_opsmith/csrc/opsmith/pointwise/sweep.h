// Turns a pointwise launch into sweeps over its broadcast shape, for either device.
#pragma once

#include "opsmith/core/launch.h"

namespace opsmith::detail::pointwise {

struct Operand {
  char* data = nullptr;  // null: an absent input, or a result that this sweep does not write
  DType dtype = DType::float32;
  bool summed = false;
  Index numel = 1;
  Index strides[kMaxRank] = {};  // in bytes, and 0 where broadcast
};

// Dimensions run from the innermost in memory outwards, merged wherever every operand allows.
struct Sweep {
  int rank = 0;
  Index sizes[kMaxRank];
  unsigned reduced = 0;   // a bit for each dimension that the summed operands are summed over
  bool has_tail = false;  // elements follow the last pack, so an unaligned read may overshoot
  int reads = 0;
  std::vector<Operand> operands;

  bool is_reduced(int dim) const { return reduced >> dim & 1; }
  std::uint64_t present() const;
};

// One sweep serves all results, unless gradients are summed over different sets of dimensions:
// each further set takes a sweep of its own. So no sum needs atomics or a full-size temporary.
std::vector<Sweep> plan_sweeps(const Launch& launch);

}  // namespace opsmith::detail::pointwise
