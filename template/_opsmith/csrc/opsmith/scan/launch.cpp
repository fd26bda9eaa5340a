#include "opsmith/scan/launch.h"

#include "opsmith/core/check.h"
#include "opsmith/core/occupancy.h"

namespace opsmith::detail::scan {
namespace {

class Launcher {
 public:
  Launcher(Problem& problem, const Kernels& kernels) : problem_(problem), kernels_(kernels) {
    gpu_ = {device_attribute(cudaDevAttrMultiProcessorCount),
            device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)};
    check_launch(problem.launch.host);
    blocks_ = plan_blocks(problem, gpu_);
    if (problem.rows.lanes() > INT32_MAX)
      problem.launch.host.fail("it has too many rows for one launch. Call it on parts of them");
    kernels.grid = grid_of(problem, blocks_);
  }

  void run() {
    const PassSpec& pass = problem_.launch.pass;
    if (pass.reverse && pass.order == 2) {
      problem_.save_checkpoints();
      kernels_.grid.segment_steps = std::max<Index>(problem_.length, 1);
      sweep(kernels_.first, problem_.tracks_of(Sweep::checkpoint), 0, 1);
      kernels_.grid.segment_steps = blocks_.segment_steps;
    }
    problem_.for_windows([&](Index first, Index) {
      auto tracks = problem_.tracks_of(problem_.main_sweep());
      if (blocks_.segments > 1) carried(tracks) = find_starts();
      sweep(kernels_.main, tracks, first / blocks_.segment_steps, blocks_.segments);
    });
  }

 private:
  static Track& carried(std::vector<Track>& tracks) {
    return tracks[tracks.size() - Extra::count + Extra::carried];
  }

  // The segment that ends the sweep needs no summary, and the one that opens it no start.
  Track find_starts() {
    const Scheme& scheme = problem_.scheme;
    const int segments = blocks_.segments;
    const bool is_reverse = problem_.launch.pass.reverse;
    auto tracks = problem_.tracks_of(Sweep::summarise);
    Track& summaries = carried(tracks);
    summaries = problem_.scratch_track(segments, summaries.components);
    summaries.is_read = false, summaries.is_written = summaries.is_of_segment = true;
    Track starts = problem_.scratch_track(segments, scheme.state_size);
    starts.begin = !is_reverse, starts.end = segments - is_reverse;
    kernels_.grid.takes_all = static_cast<int*>(problem_.launch.host.scratch(sizeof(int)));
    sweep(kernels_.first, tracks, is_reverse, segments - 1);

    const Carrying carrying{reinterpret_cast<float*>(summaries.data),
                            reinterpret_cast<float*>(starts.data),
                            kernels_.grid.takes_all,
                            starts.component_stride,
                            segments,
                            scheme.components,
                            is_reverse};
    const void* arguments[] = {&carrying};
    launch(carry_kernel_for(scheme.states), cdiv(carrying.rows * scheme.components, kWarp), kWarp,
           0, arguments);
    return starts;
  }

  void sweep(const void* kernel, const std::vector<Track>& tracks, int first, int segments) {
    const Index bytes = lay_routes(problem_, blocks_, tracks, kernels_.routes);
    if (bytes > 48 * 1024)
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu_.shared_bytes);
    kernels_.grid.first_segment = first, kernels_.grid.last_segment = first + segments - 1;
    // Where a processor has few lanes, more threads help to move their tiles.
    const int helpers = blocks_.resident > 256 ? 1 : blocks_.resident > 128 ? 2 : 4;
    const int threads =
        std::min<int>(std::max<int>(blocks_.lanes, kWarp) * helpers, kernels_.most_threads);
    launch(kernel, Index{kernels_.grid.segment_blocks.divisor} * segments, threads, bytes,
           kernels_.arguments);
  }

  void launch(const void* kernel, unsigned blocks, unsigned threads, Index bytes,
              const void** arguments) const {
    cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), const_cast<void**>(arguments), bytes,
                     static_cast<cudaStream_t>(problem_.launch.stream));
    check_launch(problem_.launch.host);
  }

  Problem& problem_;
  const Kernels& kernels_;
  Gpu gpu_;
  Blocks blocks_;
};

}  // namespace

void launch_sweeps(Problem& problem, const Kernels& kernels) { Launcher(problem, kernels).run(); }

}  // namespace opsmith::detail::scan
