// Launches the sweeps of one pass of a scan on the GPU.
#pragma once

#include "opsmith/scan/blocks.h"

namespace opsmith::detail::scan {

// A pass's kernels, and the arguments that all of them take.
struct Kernels {
  const void* first;  // the checkpoint or the summarise sweep, if the pass has one
  const void* main;
  int most_threads;
  const void** arguments;
  Grid& grid;
  Route* routes;
};

void launch_sweeps(Problem& problem, const Kernels& kernels);

// Finds the states, or their gradients, with which each segment starts.
struct Carrying {
  const float* summaries;
  float* starts;
  int* takes_all;
  Index rows;
  int segments, components;
  bool is_reverse;
};

// The kernel for so many states. A thread takes one component of one row.
const void* carry_kernel_for(int states);

}  // namespace opsmith::detail::scan
