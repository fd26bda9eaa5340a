// The host's part of a gather or a scatter, for either device.
#pragma once

#include "opsmith/custom/run.h"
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

// The slots that many elements add to: every gradient, and the outputs that are not a gather's.
template <class Glue>
std::vector<int> summed_slots(const Launch& launch) {
  std::vector<int> slots;
  const bool gradients = writes_gradients(launch.pass);
  const int first = gradients ? 0 : Glue::kOp.inputs;
  for (int tensor = first, slot = launch.reads; slot < static_cast<int>(launch.buffers.size());
       ++tensor) {
    const TensorSpec& spec = Glue::kOp.tensors[tensor];
    if (launch.pass != Pass::forward && !spec.differentiable) continue;
    if (!spec.gathered && launch.buffers[slot].data) slots.push_back(slot);
    ++slot;
  }
  return slots;
}

// Zeros in the compute type for a result's sums: the result itself, unless it has 16 bits.
template <class F>
F* zeroed_sums(const Buffer& result, const Launch& launch) {
  if (size_of(result.dtype) != sizeof(F)) return scratch<F>(result.numel()).data;
  fill_zero(result.data, result.numel() * sizeof(F), launch);
  return static_cast<F*>(result.data);
}

template <class K>
K make_kernel(const Launch& launch) {
  K kernel{};
  for (int slot = 0; slot < K::kSlots; ++slot) {
    const Buffer& buffer = launch.buffers[slot];
    kernel.memory[slot].data = buffer.data;
    kernel.memory[slot].dtype = buffer.dtype;
    kernel.memory[slot].present = buffer.present;
    std::copy_n(buffer.strides, buffer.rank, kernel.memory[slot].strides);
  }
  for (int tensor = 0; tensor < K::kInputs + K::kOutputs; ++tensor) {
    const std::vector<Index> shape = launch.host.kernel_shape(tensor);
    std::copy(shape.begin(), shape.end(), kernel.sizes[tensor]);
  }
  return kernel;
}

// Calls run(std::type_identity<Kernel>) for the best kernel, unless a fast path takes the call.
template <class Glue, class Offset, class Run>
void dispatch(const Launch& launch, const typename Glue::Params& params, Zeroing zeroing,
              bool offsets_fit, const Run& run) {
  as_current(launch, [&] {
    if (run_fast_path<Glue>(launch, params, zeroing)) return;
    with_pass<Glue>(launch.pass, launch.dtype, [&]<class Known, class F>(Known, F) {
      bool done = false;
      constexpr bool tuned = Known::value <= Pass::backward && sizeof(F) == 4;
      static_for<tuned ? 3 : 0>([&](auto index) {
        constexpr DType D = static_cast<DType>(decltype(index)::value);
        constexpr bool built = Glue::kOp.dtypes.has(D);
        if constexpr (built) {
          if (launch.dtype != D || !offsets_fit) return;
          run(std::type_identity<Kernel<Glue, Known::value, F, Tuned<D, Offset>>>{});
          done = true;
        }
      });
      if constexpr (!tuned || sizeof(Offset) < 8) {
        if (!done) run(std::type_identity<Kernel<Glue, Known::value, F, General>>{});
      }
    });
  });
}

template <class Glue, class K, std::size_t Rank, std::size_t... Dim>
OP_FN void run_element(const K& kernel, const typename Glue::Params& params,
                       const std::array<Index, Rank>& at, std::index_sequence<Dim...>) {
  Glue::run(kernel, params, at[Dim]...);
}

}  // namespace opsmith::detail::derived
