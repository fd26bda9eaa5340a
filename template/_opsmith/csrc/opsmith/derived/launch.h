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
  bool channels_inner;  // dimension 1 is innermost in memory

  Domain(const Launch& launch, int over)
      : channels_inner(Rank == 2 || launch.host.is_channels_last(over)) {
    std::copy_n(launch.host.kernel_shape(over).begin(), Rank, sizes.begin());
    for (Index size : sizes) count *= size;
  }
};

constexpr bool gathers_all(const Declaration& op) {
  return std::all_of(op.tensors + op.inputs, op.tensors + op.inputs + op.outputs,
                     [](const TensorSpec& spec) { return spec.gathered; });
}

struct Summed {
  int tensor;
  int slot;
};

// What many elements add to: every gradient, and the outputs that are not a gather's.
template <class Glue>
std::vector<Summed> summed_results(const Launch& launch) {
  std::vector<Summed> results;
  for (int slot = launch.reads; slot < launch.pass.slots; ++slot) {
    const int tensor = launch.pass.tensors[slot].like;
    if (!Glue::kOp.tensors[tensor].gathered && launch.buffers[slot].data)
      results.push_back({tensor, slot});
  }
  return results;
}

// Zeros in the compute type for a result's sums: the result itself, unless it has 16 bits.
template <class F>
F* zeroed_sums(const Buffer& result, const Launch& launch) {
  if (size_of(result.dtype) != sizeof(F)) return scratch<F>(result.numel()).data;
  fill_zero(result.data, result.numel() * sizeof(F), launch);
  return static_cast<F*>(result.data);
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

// What decides between the variants of a kernel.
struct Needs {
  bool wide;  // a count or an offset is too large for 32 bits
  bool crowds;
};

// Calls run(std::type_identity<Kernel>) for the best kernel.
template <class Glue, bool kPerDType, class Run>
void dispatch(const Launch& launch, Needs needs, const Run& run) {
  with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
    constexpr bool tuned = kPerDType && PassSlots<Glue, Known::value, F>::kCommon;
    constexpr bool may_crowd = kGpu && (Known::value == Pass::backward || !gathers_all(Glue::kOp));
    bool done = false;
    for_each_dtype<Glue>([&](auto row) {
      using Row = decltype(row);
      if constexpr (tuned && Row::kHeldAs == DType::float32) {
        if (launch.dtype != Row::value || needs.wide) return;
        done = true;
        if constexpr (may_crowd) {
          if (needs.crowds)
            return run(
                std::type_identity<Kernel<Glue, Known::value, F, Tuned<Row::value, true>>>{});
        }
        run(std::type_identity<Kernel<Glue, Known::value, F, Tuned<Row::value, false>>>{});
      }
    });
    if constexpr (kGpu || !tuned) {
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
