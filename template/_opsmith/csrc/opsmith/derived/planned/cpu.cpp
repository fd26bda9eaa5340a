#include "opsmith/derived/planned/cpu.h"

namespace opsmith::detail::planned {
namespace {

constexpr Index kTurnsPerThread = 256;

// The kernels of a stage with scattered results, which run together once it has named them all.
thread_local std::vector<Job>* waiting = nullptr;

void add_parts(Call& call) {
  call.finish_parts([](const float* parts, Index count, const Buffer& result) {
    const Index numel = result.numel();
    std::vector<double> totals(numel);
    for (Index part = 0; part < count; ++part) {
      for (Index i = 0; i < numel; ++i) totals[i] += parts[part * numel + i];
    }
    with_storage<float>(result.dtype, [&]<class S>(S) {
      for (Index i = 0; i < numel; ++i) static_cast<S*>(result.data)[i] = S(float(totals[i]));
    });
  });
}

}  // namespace

bool run(Call& call, Job job) {
  if (waiting) return waiting->push_back(std::move(job)), true;
  std::atomic<bool> in_range = true;
  const Index grain = cdiv(kTurnsPerThread, cdiv(job.work.turns, job.work.parts));
  parallel_ranges(job.tasks(), grain, [&](Index begin, Index end) {
    if (!job.kernel({int(begin), int(end)}, nullptr)) in_range = false;
  });
  add_parts(call);
  return in_range;
}

bool with_atomic_sums(Call& call, std::initializer_list<Scattered> results,
                      const std::function<bool()>& stage) {
  std::vector<Job> jobs;
  call.scattered = results;
  {
    struct Waiting {
      ~Waiting() { waiting = nullptr; }
    } until_the_stage_ends;
    waiting = &jobs;
    if (!stage()) return false;
  }
  Index tasks = 0;
  for (const Job& job : jobs) tasks = std::max(tasks, job.tasks());
  if (tasks == 0) return true;
  const auto sums = call.describe(results);
  Index adds = 0;
  for (const auto& sum : sums) adds = std::max(adds, sum.terms);
  std::atomic<bool> in_range = true;
  derived::sum_on_threads<float>(
      call.launch, sums, tasks, adds / tasks, [&](auto targets, Index begin, Index end) {
        for (const Job& job : jobs) {
          const Range own{int(begin * job.tasks() / tasks), int(end * job.tasks() / tasks)};
          if (!job.kernel(own, targets.data())) in_range = false;
        }
      });
  add_parts(call);
  return in_range;
}

}  // namespace opsmith::detail::planned
