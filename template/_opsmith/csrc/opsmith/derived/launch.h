// The host's part of a gather or a scatter, for either device.
#pragma once

#include "opsmith/derived/fast_path.h"
#include "opsmith/derived/tensors.h"

namespace opsmith::detail::derived {

// The elements that forward() is called for.
template <int Rank>
struct Domain {
  std::array<Index, Rank> sizes;
  Index count = 1;
  bool channels_last;  // dimension 1 is innermost in memory

  Domain(const Launch& launch, int over) : channels_last(launch.host.is_channels_last(over)) {
    std::copy_n(launch.host.kernel_shape(over).begin(), Rank, sizes.begin());
    for (Index size : sizes) count *= size;
  }
};

// One for each of the kernel's targets: every gradient, or the outputs that are not a gather's.
template <class Glue>
std::vector<SummedResult> summed_results(const Launch& launch) {
  std::vector<SummedResult> results;
  for (int slot = launch.reads; slot < launch.pass.slots; ++slot) {
    if (is_summed(Glue::kOp, launch.pass, slot))
      results.push_back(describe_sums(launch, Glue::kOp, Glue::kOver, slot));
  }
  return results;
}

template <class K>
typename K::Tensors tensors_of(const Launch& launch) {
  typename K::Tensors tensors{};
  for (int slot = 0; slot < K::kSlots; ++slot) {
    const Buffer& buffer = launch.buffers[slot];
    tensors.slots[slot].data = buffer.data;
    tensors.slots[slot].dtype = buffer.dtype;
    tensors.slots[slot].present = buffer.present;
    std::copy_n(buffer.strides, buffer.rank, tensors.slots[slot].strides);
  }
  for (int tensor = 0; tensor < K::kInputs + K::kOutputs; ++tensor) {
    const std::vector<Index> shape = launch.host.kernel_shape(tensor);
    std::copy(shape.begin(), shape.end(), tensors.sizes[tensor]);
  }
  return tensors;
}

// Calls run(std::type_identity<Kernel>) with the kernel for this launch. If kPerDType, forward and
// backward have one for each dtype of up to 32 bits. `wide` says that offsets need 64 bits.
template <class Glue, bool kPerDType, class Run>
void dispatch(const Launch& launch, bool wide, const Run& run) {
  with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
    constexpr bool per_dtype = kPerDType && PassSlots<Glue, Known::value, F>::kCommon;
    bool done = false;
    for_each_dtype<Glue>([&](auto row) {
      using Row = decltype(row);
      if constexpr (per_dtype && Row::kHeldAs == DType::float32) {
        if (launch.dtype != Row::value || wide) return;
        done = true;
        run(std::type_identity<Kernel<Glue, Known::value, F, PerDType<Row::value>>>{});
      }
    });
    if constexpr (kGpu || !per_dtype) {
      if (!done) run(std::type_identity<Kernel<Glue, Known::value, F, General>>{});
    }
  });
}

template <class Glue, class K, std::size_t Rank>
OP_FN void run_element(const K& kernel, const typename Glue::Params& params,
                       const std::array<Index, Rank>& at) {
  [&]<std::size_t... Dim>(std::index_sequence<Dim...>) {
    Glue::run(kernel, params, at[Dim]...);
  }(std::make_index_sequence<Rank>{});
}

}  // namespace opsmith::detail::derived
