// Host code on at::Tensor, for ops with `aten: true`. It ties the build to one release of torch.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_strided.h>

#include "opsmith/core/context.h"

namespace opsmith {

// An int list as ATen takes it.
template <int Length>
at::IntArrayRef ints(const IntList<Length>& list) {
  return {list.begin(), list.end()};
}

namespace detail {

// A stable handle points to an at::Tensor. None gives an undefined one.
inline at::Tensor aten_tensor(const Buffer& buffer) {
  return buffer.present ? *static_cast<at::Tensor*>(buffer.handle) : at::Tensor();
}

// A pass's results as the user's code has left them, in the schema's order.
class AtenResults {
 public:
  struct Result {
    const char* name;
    at::Tensor& tensor;
  };

  AtenResults(std::initializer_list<Result> results)
      : launch_(launch_in_progress()), results_(results) {}

  // Checks each against the declaration, and hands it to the binding.
  void adopt() const {
    std::vector<at::Tensor> taken;
    for (int i = 0; i < launch_.reads; ++i) taken.push_back(aten_tensor(launch_.buffers[i]));
    for (int i = 0; i < static_cast<int>(results_.size()); ++i) {
      const at::Tensor expected = aten_tensor(launch_.buffers[launch_.reads + i]);
      if (!expected.defined() || expected.numel() == 0) continue;
      taken.push_back(conform(results_[i], expected, taken));
      launch_.host.adopt(i, new at::Tensor(taken.back()));
    }
  }

  // Makes the results that are needed and missing, and returns a launch that writes them.
  Launch materialise() const {
    Launch launch = launch_;
    for (std::size_t i = 0; i < results_.size(); ++i) {
      Buffer& buffer = launch.buffers[launch.reads + i];
      if (!buffer.present) continue;
      const at::Tensor expected = aten_tensor(buffer);
      at::Tensor& tensor = results_[i].tensor;
      tensor = tensor.defined() ? fresh(expected).copy_(conform(results_[i], expected, {}))
                                : fresh(expected).zero_();
      buffer.data = tensor.data_ptr();
    }
    return launch;
  }

 private:
  at::Device device() const {
    const auto given = std::find_if(launch_.buffers.begin(), launch_.buffers.end(),
                                    [](const Buffer& buffer) { return buffer.present; });
    return aten_tensor(*given).device();
  }

  at::Tensor fresh(const at::Tensor& like) const {
    return at::empty_strided(like.sizes(), like.strides(), like.options().device(device()));
  }

  // Copies only a tensor that is in another layout, or that shares memory with another.
  at::Tensor conform(const Result& result, const at::Tensor& expected,
                     const std::vector<at::Tensor>& others) const {
    const at::Tensor& tensor = result.tensor;
    if (!tensor.defined()) fail(c10::str("aten.cpp did not set op.", result.name));
    if (tensor.sizes() != expected.sizes() || tensor.dtype() != expected.dtype() ||
        tensor.device() != device()) {
      fail(c10::str("aten.cpp should set op.", result.name, " to ", expected.scalar_type(),
                    expected.sizes(), " on ", device(), ", got ", tensor.scalar_type(),
                    tensor.sizes(), " on ", tensor.device()));
    }
    bool usable = tensor.storage_offset() == 0 && !tensor.is_neg();
    for (Index dim = 0; dim < tensor.dim(); ++dim)
      usable &= tensor.size(dim) == 1 || tensor.stride(dim) == expected.stride(dim);
    for (const at::Tensor& other : others)
      usable &= !(other.defined() && other.is_alias_of(tensor));
    return usable ? tensor : fresh(expected).copy_(tensor);
  }

  const Launch& launch_;
  std::vector<Result> results_;
};

template <class Glue>
concept HasAtenBackward =
    requires(decltype(Glue::backward_arguments(launch_in_progress(), {})) op) { backward(op); };

template <class Glue>
void run_aten(const Launch& launch, const typename Glue::Params& params) {
  as_current(launch, [&] {
    if (launch.pass.kind == Pass::forward) {
      auto op = Glue::forward_arguments(launch, params);
      forward(op);
      Glue::results(op).adopt();
    } else if constexpr (HasAtenBackward<Glue>) {
      auto op = Glue::backward_arguments(launch, params);
      backward(op);
      Glue::results(op).adopt();
    } else {
      fail(
          "there is no backward. Write backward(AtenBackward&) in aten.cpp, or backward(op) in "
          "derivatives.py.");
    }
  });
}

}  // namespace detail
}  // namespace opsmith
