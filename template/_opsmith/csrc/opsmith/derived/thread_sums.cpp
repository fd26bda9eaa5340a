#include "opsmith/derived/thread_sums.h"

#include "opsmith/core/overflow.h"
#include "opsmith/core/storage.h"
#include "opsmith/core/threads.h"

namespace opsmith::detail::derived {
namespace {

constexpr Index kElementsPerThread = 512;
constexpr Index kMaxCopiedBytes = Index{256} << 20;
// A sample is at least so many elements, and the gap after it is on average so many times longer.
constexpr Index kSampleElements = 4, kGapRatio = 128;

template <class F>
using Targets = std::vector<ThreadTarget<F>>;
template <class F>
using RunRange = std::function<void(std::span<const ThreadTarget<F>>, Index, Index)>;

// How many threads can have copies of their own, within the cap and with enough work to pay for
// them.
Index count_parts(Index tasks, Index elements, Index summed_numel, Index summed_bytes) {
  if (summed_numel > 16 * elements || tasks == 0) return 1;
  std::uint32_t threads = 1;
  torch_get_num_threads(&threads);
  return std::min({Index{threads}, tasks, cdiv(elements, kElementsPerThread),
                   1 + kMaxCopiedBytes / std::max<Index>(summed_bytes, 1)});
}

// One thread's tasks: a short range that looks for long sums, a longer one that does not, and so
// on.
template <class F>
void run_part(std::span<const SummedResult> results, const Targets<F>& targets, Index begin,
              Index end, Index sample_tasks, const RunRange<F>& run) {
  Targets<F> sampling = targets;
  std::vector<Overflow<F>> overflows;
  overflows.reserve(targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].data && !targets[i].doubles)
      sampling[i].overflow = &overflows.emplace_back(targets[i].data, results[i].result->numel());
  }
  const auto run_next = [&](const Targets<F>& which, Index count) {
    const Index first = std::exchange(begin, std::min(begin + count, end));
    if (first < begin) run(which, first, begin);
  };
  if (overflows.empty()) return run_next(targets, end - begin);

  for (std::uint32_t random = 0; begin < end;) {
    run_next(sampling, sample_tasks);
    // The more terms that a sample gave one element, the sooner the next one comes.
    Index repeats = 1;
    for (Overflow<F>& overflow : overflows) repeats = std::max(repeats, overflow.end_sample());
    // The gap varies, or it could keep missing an element that gets, say, every other term.
    random = random * 1664525 + 1013904223;
    run_next(targets, (random >> 16) % (2 * kGapRatio * sample_tasks) / repeats);
  }
  for (Overflow<F>& overflow : overflows) overflow.restore();
}

// result = the sum of the copies, of which the first may be the result itself.
template <class F, class Sum>
void merge(const Buffer& result, const std::vector<Targets<F>>& parts, std::size_t position) {
  const auto copy = [&](std::size_t part) {
    return reinterpret_cast<Sum*>(parts[part][position].data);
  };
  Sum* total = copy(0);
  if (parts.size() == 1 && total == result.data) return;
  parallel_ranges(result.numel(), 1 << 15, [&](Index begin, Index end) {
    for (std::size_t part = 1; part < parts.size(); ++part) {
      const Sum* terms = copy(part);
      for (Index i = begin; i < end; ++i) total[i] += terms[i];
    }
    if (total == result.data) return;
    with_storage<F>(result.dtype, [&]<class S>(S) {
      for (Index i = begin; i < end; ++i)
        static_cast<S*>(result.data)[i] = static_cast<S>(static_cast<F>(total[i]));
    });
  });
}

}  // namespace

template <class F>
void add_and_inspect(Overflow<F>& overflow, F* element, F value) {
  *element += value;
  overflow.inspect(element, value);
}

template <class F>
void sum_on_threads(const Launch& launch, std::span<const SummedResult> results, Index tasks,
                    Index elements_per_task, const RunRange<F>& run) {
  elements_per_task = std::max<Index>(elements_per_task, 1);
  Index numel = 0, bytes = 0;
  for (const SummedResult& sum : results) {
    if (!sum.result->data) continue;
    numel += sum.result->numel();
    bytes += sum.result->numel() * (sum.is_long ? sizeof(double) : sizeof(F));
  }

  std::vector<Targets<F>> parts(count_parts(tasks, tasks * elements_per_task, numel, bytes),
                                Targets<F>(results.size()));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Buffer& result = *results[i].result;
    if (!result.data) continue;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      ThreadTarget<F>& target = parts[part][i];
      target.doubles = results[i].is_long && sizeof(F) == 4;
      target.data = target.doubles ? reinterpret_cast<F*>(zeros<double>(result.numel(), launch))
                    : part == 0    ? zeroed_sums<F>(result, launch)
                                   : zeros<F>(result.numel(), launch);
    }
  }

  const Index each = cdiv(tasks, parts.size());
  parallel_ranges(parts.size(), 1, [&](Index first, Index last) {
    for (Index part = first; part < last; ++part) {
      run_part(results, parts[part], part * each, std::min((part + 1) * each, tasks),
               cdiv(kSampleElements, elements_per_task), run);
    }
  });

  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].result->data) continue;
    (parts[0][i].doubles ? merge<F, double> : merge<F, F>)(*results[i].result, parts, i);
  }
}

template void add_and_inspect(Overflow<float>&, float*, float);
template void add_and_inspect(Overflow<double>&, double*, double);
template void sum_on_threads(const Launch&, std::span<const SummedResult>, Index, Index,
                             const RunRange<float>&);
template void sum_on_threads(const Launch&, std::span<const SummedResult>, Index, Index,
                             const RunRange<double>&);

}  // namespace opsmith::detail::derived
