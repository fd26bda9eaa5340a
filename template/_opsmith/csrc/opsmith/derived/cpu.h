// A gather or a scatter on the CPU. There are no atomics: each thread sums into its own memory,
// and those sums are added in a fixed order, so the bits are the same on every run.
#pragma once

#include "opsmith/core/cpu.h"
#include "opsmith/derived/long_sums.h"

namespace opsmith::detail::derived {

constexpr Index kElementsPerThread = 512;
constexpr Index kInspected = 4, kMeanGap = 512;  // elements in a row, and between such rows
constexpr Index kMaxPrivateBytes = Index{256} << 20;

// Runs the elements [begin, end): along memory, then along dimension 1, since neighbouring channels
// tend to load the same values, and then along the rest.
template <class Glue, class K, int Rank>
void run_range(const typename K::Tensors& shared_tensors,
               const typename Glue::Params& shared_params, const Domain<Rank>& domain, Index begin,
               Index end) {
  // Local copies, which no store can alias.
  const auto tensors = shared_tensors;
  const auto params = shared_params;
  std::array<int, Rank> order;
  for (int i = 0; i < Rank; ++i) order[i] = Rank - 1 - i;
  if constexpr (Rank > 2) {
    std::rotate(order.begin() + !domain.channels_inner, order.end() - 2, order.end() - 1);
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
      run_element<Glue>(K(tensors), params, at);
    }
    i += length;
  }
}

// Runs the elements [begin, end), of which some take the kernel that looks for long sums.
template <class Glue, class K, int Rank, class F = typename K::Float>
void run_part(const typename K::Tensors& tensors, const typename Glue::Params& params,
              const Domain<Rank>& domain, Index begin, Index end,
              std::vector<Overflow<F>>& overflows) {
  using Inspecting = Kernel<Glue, K::kPass, F, General>;
  constexpr bool has_sums = K::kGradients || !gathers_all(Glue::kOp);
  std::uint32_t random = 0;
  for (Index gap = end - begin; begin < end; begin += gap) {
    if constexpr (has_sums && !std::is_same_v<K, Inspecting>) {
      const Index last = std::min(begin + kInspected, end);
      run_baseline([&] { run_range<Glue, Inspecting>(tensors, params, domain, begin, last); });
      begin = last;
      Index repeats = 1;
      for (Overflow<F>& overflow : overflows) repeats = std::max(repeats, overflow.end_sample());
      // The gap varies, or it could keep missing an element that gets, say, every other term.
      random = random * 1664525 + 1013904223;
      gap = std::min<Index>((random >> 16) % (2 * kMeanGap) / repeats, end - begin);
    }
    run_baseline([&] { run_range<Glue, K>(tensors, params, domain, begin, begin + gap); });
  }
  for (Overflow<F>& overflow : overflows) overflow.restore();
}

// How many threads can have sums of their own, within the cap and with enough work to pay for them.
inline Index count_parts(Index elements, Index summed_numel, Index element_bytes) {
  std::uint32_t threads = 1;
  torch_get_num_threads(&threads);
  const Index numel = std::max<Index>(summed_numel, 1);
  return std::min({Index{threads}, cdiv(elements, kElementsPerThread),
                   1 + kMaxPrivateBytes / (numel * element_bytes),
                   summed_numel > 16 * elements ? 1 : Index{threads}});
}

// result = the sum of the parts, of which the first may be the result itself.
template <class Float, class Sum>
void merge_parts(const Buffer& result, const std::vector<void*>& memory) {
  std::vector<Sum*> parts;
  for (void* part : memory) parts.push_back(static_cast<Sum*>(part));
  if (parts.size() == 1 && parts[0] == result.data) return;
  parallel_ranges(result.numel(), 1 << 15, [&](Index begin, Index end) {
    for (std::size_t part = 1; part < parts.size(); ++part) {
      for (Index i = begin; i < end; ++i) parts[0][i] += parts[part][i];
    }
    if (parts[0] == result.data) return;
    with_storage<Float>(result.dtype, [&]<class S>(S) {
      for (Index i = begin; i < end; ++i)
        static_cast<S*>(result.data)[i] = static_cast<S>(static_cast<Float>(parts[0][i]));
    });
  });
}

template <class Glue, class K>
void run_cpu(const Launch& launch, const typename Glue::Params& params) {
  using F = typename K::Float;
  const Domain<Glue::kOverRank> domain(launch, Glue::kOver);
  if (domain.count == 0) return zero_results(launch);
  const std::vector<Summed> summed = summed_results<Glue>(launch);
  Index summed_numel = 0;
  for (const Summed sum : summed) summed_numel += launch.buffers[sum.slot].numel();

  std::vector<typename K::Tensors> parts(count_parts(domain.count, summed_numel, sizeof(F)),
                                         tensors_of<K>(launch));
  std::vector<std::vector<void*>> sums(summed.size());
  for (std::size_t i = 0; i < summed.size(); ++i) {
    const Buffer& result = launch.buffers[summed[i].slot];
    const bool doubles = sizeof(F) == 4 && must_be_long<Glue>(launch, domain.count, summed[i]);
    for (auto& part : parts) {
      sums[i].push_back(doubles           ? static_cast<void*>(scratch<double>(result.numel()).data)
                        : sums[i].empty() ? zeroed_sums<F>(result, launch)
                                          : scratch<F>(result.numel()).data);
      part.slots[summed[i].slot].doubles = doubles;
      part.slots[summed[i].slot].data = sums[i].back();
    }
  }
  const Index share = cdiv(domain.count, parts.size());
  parallel_ranges(parts.size(), 1, [&](Index first, Index last) {
    for (Index part = first; part < last; ++part) {
      std::vector<Overflow<F>> overflows;
      overflows.reserve(summed.size());
      for (std::size_t i = 0; i < summed.size(); ++i) {
        parts[part].slots[summed[i].slot].overflow = &overflows.emplace_back(
            static_cast<F*>(sums[i][part]), launch.buffers[summed[i].slot].numel());
      }
      run_part<Glue, K>(parts[part], params, domain, part * share,
                        std::min((part + 1) * share, domain.count), overflows);
    }
  });
  for (std::size_t i = 0; i < summed.size(); ++i) {
    const auto merge =
        parts[0].slots[summed[i].slot].doubles ? merge_parts<F, double> : merge_parts<F, F>;
    merge(launch.buffers[summed[i].slot], sums[i]);
  }
}

template <class Glue, bool kPerDType>
void launch_cpu(const Launch& launch, const typename Glue::Params& params) {
  dispatch<Glue, kPerDType>(
      launch, {}, [&]<class K>(std::type_identity<K>) { run_cpu<Glue, K>(launch, params); });
}

}  // namespace opsmith::detail::derived
