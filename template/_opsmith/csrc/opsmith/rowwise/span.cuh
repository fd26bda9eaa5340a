// Which elements of its row a GPU thread holds.
#pragma once

#include "opsmith/rowwise/team.cuh"

namespace opsmith::detail::rowwise {

// Stops the compiler from working out early what follows from a value, which would take registers.
__device__ __forceinline__ void hide(unsigned& value) { asm volatile("" : "+r"(value)); }

// Where a thread's elements of one chunk of its row begin, and how many there are.
template <int V>
struct Span {
  Index first;
  int count;
  unsigned pack_step, element_step;

  __device__ __forceinline__ Span(const Grid& grid, const Team& team, Index chunk) {
    const int width = grid.is_packed ? V : 1;
    first = (chunk * grid.parts.divisor + team.part) * grid.piece + team.lane * width;
    const Index rest = grid.length - first, most = grid.piece - team.lane * width;
    unsigned reach = (rest < 0 ? 0 : rest < most ? rest : most) + grid.spacing.divisor - 1;
    take_remainder(reach, grid.spacing);
    count = reach * width;
    pack_step = grid.lanes.divisor * V;
    element_step = grid.is_packed ? 1 : grid.lanes.divisor;
    hide(pack_step), hide(element_step);
  }

  __device__ __forceinline__ Index position(int i) const {
    return first + (i / V * pack_step + i % V * element_step);
  }
};

}  // namespace opsmith::detail::rowwise
