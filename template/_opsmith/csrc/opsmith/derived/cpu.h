// The general kernel of a gather or a scatter on the CPU.
#pragma once

#include "opsmith/core/cpu.h"
#include "opsmith/derived/launch.h"

namespace opsmith::detail::derived {

// The variant of K that takes the ranges which look for long sums.
template <class Glue, class K>
using Sampling =
    std::conditional_t<K::kTargets == 0, K, Kernel<Glue, K::kPass, typename K::Float, General>>;

// Runs the elements [begin, end): along memory, then along dimension 1, since neighbouring channels
// tend to load the same values, and then along the rest.
template <class Glue, class K, int Rank>
void run_range(const typename K::Tensors& shared_tensors, std::span<const typename K::Target> given,
               const typename Glue::Params& shared_params, const Domain<Rank>& domain, Index begin,
               Index end) {
  // Local copies, which no store can alias.
  const auto tensors = shared_tensors;
  const auto params = shared_params;
  typename K::Targets targets;
  static_for<K::kTargets>([&](auto i) {
    targets[i] = given[i];
    // Even a call that is never made costs a loop its registers, so only one variant has that call.
    if constexpr (!std::is_same_v<K, Sampling<Glue, K>>) targets[i].overflow = nullptr;
  });
  std::array<int, Rank> order;
  for (int i = 0; i < Rank; ++i) order[i] = Rank - 1 - i;
  if constexpr (Rank > 2) {
    std::rotate(order.begin() + !domain.channels_last, order.end() - 2, order.end() - 1);
  }
  // Each run goes along the innermost dimension. Its coordinates are indexed only by constants,
  // which keeps them in registers.
  for (Index i = begin; i < end;) {
    std::array<Index, Rank> start, step{};
    Index rest = i, length = 1;
    for (int dim : order) {
      start[dim] = rest % domain.sizes[dim];
      rest /= domain.sizes[dim];
    }
    if constexpr (Rank > 0) {
      step[order[0]] = 1;
      length = std::min(end - i, domain.sizes[order[0]] - start[order[0]]);
    }
    for (Index k = 0; k < length; ++k) {
      std::array<Index, Rank> at;
      static_for<Rank>([&](auto dim) { at[dim] = start[dim] + k * step[dim]; });
      run_element<Glue>(K(tensors, targets), params, at);
    }
    i += length;
  }
}

template <class Glue, class K, int Rank>
void run_cpu(const Launch& launch, const typename Glue::Params& params,
             const Domain<Rank>& domain) {
  using F = typename K::Float;
  const auto tensors = tensors_of<K>(launch);
  sum_on_threads<F>(
      launch, summed_results<Glue>(launch), domain.count, 1,
      [&](std::span<const ThreadTarget<F>> targets, Index begin, Index end) {
        const auto run = [&]<class Chosen>(std::type_identity<Chosen>) {
          run_baseline(
              [&] { run_range<Glue, Chosen>(tensors, targets, params, domain, begin, end); });
        };
        const bool sampled =
            std::any_of(targets.begin(), targets.end(),
                        [](const ThreadTarget<F>& target) { return target.overflow != nullptr; });
        sampled ? run(std::type_identity<Sampling<Glue, K>>{}) : run(std::type_identity<K>{});
      });
}

template <class Glue, bool kPerDType>
void launch_cpu(const Launch& launch, const typename Glue::Params& params) {
  const Domain<Glue::kOverRank> domain(launch, Glue::kOver);
  if (domain.count == 0) return zero_results(launch);
  dispatch<Glue, kPerDType>(launch, /*wide=*/false, [&]<class K>(std::type_identity<K>) {
    run_cpu<Glue, K>(launch, params, domain);
  });
}

}  // namespace opsmith::detail::derived
