// Launches a rowwise kernel: plans its grid, gives it scratch memory, and finishes its sums.
#pragma once

#include "opsmith/rowwise/grid.h"

namespace opsmith::detail::rowwise {

// A kernel, and pointers to its arguments. launch_grid() fills in the grid and the tracks there.
struct Entry {
  const void* kernel;
  const void** arguments;
  Grid& grid;
  Track* tracks;
};

// False if the kernel cannot take this problem.
bool launch_grid(const Launch& launch, const Problem& problem, const Demand& demand,
                 const Entry& entry);

}  // namespace opsmith::detail::rowwise
