// Joins the segments of a scan that runs side by side in time.
//
// If a step is affine, so is a run of them: a segment takes the states h to M h + c. The summarise
// sweep finds both at once, on dual numbers that start from h = 0. For h = a h + b:
//
//   segment     0          1          2
//   a           .5  .5     .5  0      .5  .5
//   b            4   2      8  1       2   2
//   M, c        .25, 4     0, 1       not needed
//   start       initial    4          0 * 4 + 1
//
// Segment 0 starts from the initial states instead, so its c is where segment 1 starts. This kernel
// finds the other starts in turn. The main sweep then takes all segments at once.
//
// Gradients are affine whatever the step. A segment takes those of its last states, g, to those of
// its first: M^T g + c. Here M is the slope along the states that forward saved, and c is what the
// segment's own outputs contribute.
#include "opsmith/scan/carried.h"
#include "opsmith/scan/launch.h"

namespace opsmith::detail::scan {
namespace {

// A result may be so much smaller than one of its terms, or than the states before.
constexpr float kMostCancellation = 256;

template <int States>
__global__ void carry_kernel(const __grid_constant__ Carrying job) {
  using Number = Slope<Plain<float>>;
  constexpr int kFloats = summary_floats(States);
  const Index thread = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  const Index row = thread % job.rows, component = thread / job.rows;
  if (component >= job.components) return;
  const float* __restrict__ summaries = job.summaries;
  float* __restrict__ starts = job.starts;
  const auto place = [&](int segment, int state) {
    return (Index{segment} * States + state) * job.components + component;
  };

  Number states[States];
  bool is_sound = true;
#pragma unroll(8 / States)
  for (int i = 0; i < job.segments - 1; ++i) {
    const int segment = job.is_reverse ? job.segments - 1 - i : i;
    const auto read = [&](int state, int part) {
      Number number;
      decode(number, summaries + (place(segment, state) * kFloats + part) * job.rows + row);
      return number;
    };
    Number next[States];
    OP_UNROLL
    for (int to = 0; to < States; ++to) {
      next[to] = read(to, job.is_reverse);
      float largest = 0, before = 0;
      OP_UNROLL
      for (int from = 0; from < States; ++from) {
        Number term;
        add_product(term, job.is_reverse ? read(from, 2 + to) : read(to, 2 + from), states[from]);
        add_slope(next[to], term);
        largest = fmaxf(largest, fabsf(term.value.raw));
        before += fabsf(states[from].value.raw);
      }
      const float size = fabsf(next[to].value.raw);
      is_sound &= size < INFINITY && largest <= kMostCancellation * (size + before);
      next[to].live |= job.components > 1;  // a vector has one flag: see row.h
      encode(next[to], starts + place(segment + (job.is_reverse ? -1 : 1), to) * job.rows + row);
    }
    OP_UNROLL
    for (int to = 0; to < States; ++to) states[to] = next[to];
  }
  if (!is_sound) *job.takes_all = 1;
}

}  // namespace

const void* carry_kernel_for(int states) {
  const void* kernel = nullptr;
  static_for<kMostSplitStates>([&](auto i) {
    if (states == i + 1) kernel = reinterpret_cast<const void*>(carry_kernel<i + 1>);
  });
  return kernel;
}

}  // namespace opsmith::detail::scan
