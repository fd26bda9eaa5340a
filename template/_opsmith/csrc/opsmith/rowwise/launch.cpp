#include "opsmith/rowwise/launch.h"

#include "opsmith/core/check.h"
#include "opsmith/core/context.h"
#include "opsmith/core/finish.h"

namespace opsmith::detail::rowwise {
namespace {

cudaLaunchAttribute clusters_of(unsigned blocks) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {blocks, 1, 1};
  return attribute;
}

Gpu gpu_for(const void* kernel, const Host& host) {
  const int processors = device_attribute(cudaDevAttrMultiProcessorCount);
  const int most_shared_bytes = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  // A new GPU may be running code that was compiled for an older one.
  cudaFuncAttributes compiled{};
  cudaFuncGetAttributes(&compiled, kernel);
  check_launch(host);
  const auto resident_blocks = [=, &host](unsigned threads, unsigned bytes, unsigned cluster) {
    if (bytes > unsigned(compiled.maxDynamicSharedSizeBytes))
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes);
    int count = 0;
    if (cluster == 1) {
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, threads, bytes);
    } else {
      cudaLaunchAttribute size = clusters_of(cluster);
      const cudaLaunchConfig_t config{cluster, threads, bytes, nullptr, &size, 1};
      cudaOccupancyMaxActiveClusters(&count, kernel, &config);
    }
    check_launch(host);
    return Index{count} * (cluster == 1 ? processors : cluster);
  };
  const bool has_clusters = compiled.ptxVersion >= 90 && device_attribute(cudaDevAttrClusterLaunch);
  return {processors, most_shared_bytes, has_clusters, resident_blocks};
}

// Fills in the tracks. Returns the summed gradients, for which the kernel writes parts instead.
std::vector<PartialSums> lay_tracks(const Launch& launch, const Problem& problem,
                                    const Demand& demand, const Entry& entry) {
  const Index numel = entry.grid.part_numel, splits = entry.grid.splits.divisor;
  std::vector<PartialSums> gradients;
  Track* track = entry.tracks;
  int summed = 0;
  for (const Operand& operand : problem.operands) {
    *track = track_of(operand, problem, entry.grid, demand.access);
    if (operand.is_summed) track->sum = summed++;
    if (operand.is_summed && (splits > 1 || size_of(operand.dtype) != demand.real_bytes)) {
      // Each part is laid out as the gradient is.
      track->data = static_cast<char*>(launch.host.scratch(splits * numel * demand.real_bytes));
      gradients.push_back(
          {track->data, demand.real_bytes == 8, splits, numel, operand.data, operand.dtype});
    }
    ++track;
  }
  return gradients;
}

}  // namespace

bool launch_grid(const Launch& launch, const Problem& problem, const Demand& demand,
                 const Entry& entry) {
  if (demand.access != Access::any && !suits(problem, demand.access)) return false;
  const auto planned = plan_grid(problem, demand, gpu_for(entry.kernel, launch.host));
  if (!planned) return false;
  Grid& grid = entry.grid = *planned;
  const unsigned blocks = grid.crews * grid.parts.divisor;
  const auto gradients = lay_tracks(launch, problem, demand, entry);
  if (grid.summed > 0 && grid.shared_bytes == grid.exchange_bytes) {
    const Index count = Index{blocks} * grid.threads * (grid.last_chunk + 1) * grid.summed;
    grid.gradient_sums = launch.host.scratch(count * demand.gradient_bytes);
  }

  cudaLaunchAttribute attribute = clusters_of(grid.parts.divisor);
  if (demand.reduces && grid.parts.divisor > 1 && !grid.is_cluster) {
    const Index bytes = (Index{2} * blocks << grid.across_bits) * 2 * demand.sums_bytes;
    grid.mailbox = static_cast<std::uint64_t*>(launch.host.scratch(bytes));
    fill_zero(grid.mailbox, bytes, launch);
    // A cooperative launch promises that all blocks run at once.
    attribute = {cudaLaunchAttributeCooperative};
    attribute.val.cooperative = 1;
  }
  const cudaLaunchConfig_t config{blocks,
                                  grid.threads,
                                  grid.shared_bytes,
                                  static_cast<cudaStream_t>(launch.stream),
                                  &attribute,
                                  grid.is_cluster || grid.mailbox};
  cudaLaunchKernelExC(&config, entry.kernel, const_cast<void**>(entry.arguments));
  check_launch(launch.host);
  finish(gradients, launch);
  return true;
}

}  // namespace opsmith::detail::rowwise
