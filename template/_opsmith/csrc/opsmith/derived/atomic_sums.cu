#include "opsmith/derived/atomic_sums.cuh"

#include "opsmith/core/check.h"
#include "opsmith/core/context.h"
#include "opsmith/core/finish.h"
#include "opsmith/core/occupancy.h"
#include "opsmith/core/storage.h"

namespace opsmith::detail::derived {
namespace {

// A target, with no memory yet, that knows whether its result is contended.
template <class F>
AtomicTarget<F> plan_contention(const SummedResult& sum) {
  constexpr Index kMaxCopies = 32, kMaxElements = 1 << 18, kTermsEach = 1 << 14;
  const Index numel = sum.result->numel();
  const Index copies = std::min({kMaxCopies, kMaxElements / numel, sum.terms / kTermsEach});
  AtomicTarget<F> target;
  target.contended = sum.is_long || sum.terms / numel >= 4;
  if (target.contended && copies >= 4) target.copies = std::bit_floor(unsigned(copies));
  target.copy_stride = cdiv(numel, 4) * 4;  // which keeps every copy aligned
  return target;
}

template <class F>
using LaunchKernel = std::function<void(std::span<const AtomicTarget<F>>)>;

template <class F>
void sum_in_floating_point(const Launch& launch, std::span<const SummedResult> results,
                           const LaunchKernel<F>& launch_kernel) {
  std::vector<AtomicTarget<F>> targets(results.size());
  // The sampled results share one overflow table.
  Index sampled_terms = 0, sampled_numel = 0;
  bool has_vector = false;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const SummedResult& sum = results[i];
    const Buffer& result = *sum.result;
    if (!result.data) continue;
    AtomicTarget<F>& target = targets[i] = plan_contention<F>(sum);
    const Index numel = target.copies * target.copy_stride;
    if (sum.is_long && sizeof(F) == 4) {
      target.mode = SumMode::doubles;
      target.data = reinterpret_cast<F*>(zeros<double>(numel, launch));
      continue;
    }
    target.data = target.copies > 1 ? zeros<F>(numel, launch) : zeroed_sums<F>(result, launch);
    if ((sum.is_long || sum.by_indices) && OverflowTable::capacity_for(sum.terms, numel) > 0) {
      target.mode = SumMode::sampled;
      sampled_terms += sum.terms;
      sampled_numel += numel;
      has_vector |= result.rank < 2;
    }
  }

  OverflowTable overflow;
  if (const unsigned capacity = OverflowTable::capacity_for(sampled_terms, sampled_numel)) {
    // A warp looks as one. In a vector, with no channels to spread them, its lanes may all share an
    // element, which would then go much longer between looks.
    overflow = {zeros<OverflowTable::Entry>(capacity, launch), capacity - 1,
                UINT32_MAX / (has_vector ? 8 : 64)};
  }
  for (AtomicTarget<F>& target : targets) target.overflow = overflow;
  launch_kernel(targets);

  if (overflow.entries) overflow.restore(launch);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Buffer& result = *results[i].result;
    const AtomicTarget<F>& target = targets[i];
    if (target.data == result.data) continue;
    finish({target.data, target.mode == SumMode::doubles || sizeof(F) == 8, target.copies,
            result.numel(), result.data, result.dtype, target.copy_stride},
           launch);
  }
}

template <class F>
__global__ void finish_fixed_point(const AtomicTarget<F> target, void* result, DType dtype,
                                   Index numel) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= numel) return;
  const F total = target.fixed.total(i, target.copies, target.copy_stride);
  with_storage<F>(dtype, [&]<class S>(S) { static_cast<S*>(result)[i] = static_cast<S>(total); });
}

template <class F>
FixedPointSums<F> make_fixed_point(const SummedResult& sum, const AtomicTarget<F>& target,
                                   const Launch& launch) {
  FixedPointSums<F> fixed{};
  fixed.digits = sizeof(F) / 4;
  fixed.digit_bits = 31;
  // Each term is rounded by up to 2^-31 of its element's largest, and 2^14 of those make one part
  // in 100,000. So a sum that may be longer gets another digit, and headroom for 16 times its
  // terms.
  if (sum.is_long || (sum.by_indices && sum.terms > 1 << 14)) {
    ++fixed.digits;
    fixed.digit_bits = std::min<int>(31, 63 - std::bit_width(std::uint64_t(16 * sum.terms)));
  }
  fixed.quarter = target.copy_stride / 4;
  fixed.digit_stride = target.copies * target.copy_stride;
  const Index words = fixed.digits * fixed.digit_stride;
  fixed.words = zeros<unsigned long long>(words + target.copy_stride / 2, launch);
  fixed.exponents = reinterpret_cast<int*>(fixed.words + words);
  return fixed;
}

template <class F>
void sum_in_fixed_point(const Launch& launch, std::span<const SummedResult> results,
                        const LaunchKernel<F>& launch_kernel) {
  std::vector<AtomicTarget<F>> targets(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].result->data) continue;
    targets[i] = plan_contention<F>(results[i]);
    targets[i].fixed = make_fixed_point(results[i], targets[i], launch);
  }
  for (const SumMode mode : {SumMode::find_scale, SumMode::fixed_point}) {
    for (AtomicTarget<F>& target : targets) {
      if (target.fixed.words) target.mode = mode;
    }
    launch_kernel(targets);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Buffer& result = *results[i].result;
    if (!result.data) continue;
    const auto blocks = static_cast<unsigned>(cdiv(result.numel(), kBlockThreads));
    finish_fixed_point<<<blocks, kBlockThreads, 0, static_cast<cudaStream_t>(launch.stream)>>>(
        targets[i], result.data, result.dtype, result.numel());
    check_launch(launch.host);
  }
}

}  // namespace

template <class F>
void sum_atomically(const Launch& launch, std::span<const SummedResult> results,
                    const LaunchKernel<F>& launch_kernel) {
  const auto is_needed = [](const SummedResult& sum) { return sum.result->data != nullptr; };
  if (std::any_of(results.begin(), results.end(), is_needed) && launch.host.is_deterministic()) {
    sum_in_fixed_point<F>(launch, results, launch_kernel);
  } else {
    sum_in_floating_point<F>(launch, results, launch_kernel);
  }
}

template void sum_atomically(const Launch&, std::span<const SummedResult>,
                             const LaunchKernel<float>&);
template void sum_atomically(const Launch&, std::span<const SummedResult>,
                             const LaunchKernel<double>&);

}  // namespace opsmith::detail::derived
