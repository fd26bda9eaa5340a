// One call of an op or of a derivative: checks, copies, allocation and launch.
#pragma once

#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/library.h>

#include <algorithm>
#include <tuple>

#include "opsmith/host/tensor.h"

namespace opsmith::detail {

using Library = torch::stable::detail::StableLibrary;
using Ints = std::vector<Index>;

// Several tensors of a derivative in one argument, where its schema would pass torch's limit of 64.
using Tensors = std::vector<MaybeTensor>;

// A binding checks the op's arguments, hands over the rest of its pass's tensors, and calls run().
// Each tensor is described by the declared one that it is like: a gradient is like its input.
class Call : public Host {
 public:
  // Takes the tensors that the pass reads after the op's inputs.
  void read(const Tensors& tensors);
  // Allocates those that it writes. Bit i of `needed` says whether anyone needs result i.
  void allocate_results(Index needed = -1);

  // Returns the N written tensors. Those that were not needed reach Python as None.
  template <int N, class Params>
  auto run(void (*launcher)(const Launch&, const Params&), const Params& params) {
    std::optional<torch::stable::accelerator::DeviceGuard> guard;
    if (on_gpu()) guard.emplace(device_.index);
    try {
      if (has_work()) {
        launcher(prepare_launch(), params);
        finish_launch();
      }
    } catch (const IndexError& error) {
      fail(error.message);
    }
    if constexpr (N == 1) {
      return result(0);
    } else {
      return [&]<int... I>(std::integer_sequence<int, I...>) {
        return std::tuple{result(I)...};
      }(std::make_integer_sequence<int, N>{});
    }
  }

  // Checks an `int[N]` argument's length, which the dispatcher does not. N is 0 for `int[]`.
  template <int N>
  auto ints(const char* name, const Ints& values) const {
    IntList<N> list{.count = check_length(name, values, N)};
    std::copy(values.begin(), values.end(), list.values);
    return list;
  }
  template <int N>
  auto ints(const char* name, const std::optional<Ints>& values) const {
    using List = Optional<IntList<N>>;
    return values ? List{ints<N>(name, *values), true} : List{};
  }

  void* scratch(Index bytes) override;
  bool is_deterministic() const override;
  void nondeterministic() const override;
  Shape kernel_shape(int tensor) const override { return form(tensor).shape; }
  bool is_channels_last(int tensor) const override;
  Buffer rearranged(int slot, const Order& order) override;
  Buffer temporary(const Shape& sizes, const Order& order, DType dtype) override;
  void sum_into(const Buffer& result, const Buffer& parts) override;
  void adopt(int result, void* handle) override;
  [[noreturn]] void fail(const std::string& message) const final;

 protected:
  // How a declared tensor is in this call.
  struct Form {
    Shape shape;
    Order order;
  };

  struct Result {
    int like;
    MaybeTensor tensor;
  };

  Call(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs);
  ~Call() = default;

  virtual Form form(int tensor) const = 0;
  // The dtype in which the kernel gets a tensor that has, or will have, the dtype `own`.
  virtual DType kernel_dtype(int like, std::optional<DType> own) const = 0;
  // Whether a tensor may be on another device than the call.
  virtual bool may_move(const Tensor&) const { return false; }
  // Whether the kernel needs to run, once there is something to write.
  virtual bool has_work();
  // The tensor as the kernel indexes it.
  virtual Tensor kernel_view(int, const Tensor& tensor) const { return tensor; }
  virtual MaybeTensor new_result(int like);
  // What the kernel gets for a seed that is None.
  virtual MaybeTensor absent_seed(int) const { return std::nullopt; }
  virtual Launch prepare_launch();
  virtual void finish_launch() {}

  void set_dtype(DType dtype, const char* source);
  void set_dtype_without_real_inputs();
  void read_inputs();
  DType declared_dtype(int tensor) const;
  DType result_dtype(int like) const;
  Tensor new_tensor(const Form& form, DType dtype, Device device) const;
  Tensor copy(const Tensor& tensor, const Form& form, DType dtype, Device device) const;
  const char* name_of(int tensor) const { return op_.tensors[tensor].name; }

  const Declaration& op_;
  const PassSpec& pass_;
  std::vector<MaybeTensor> inputs_;
  Device device_{};
  DType dtype_ = DType::float32;
  std::vector<MaybeTensor> reads_;
  std::vector<Result> results_;
  std::vector<Tensor> temporaries_;

 private:
  bool on_gpu() const { return device_.type != aoti_torch_device_type_cpu(); }
  int check_length(const char* name, const Ints& values, int length) const;
  void check_dtype(int like, const char* name, const Tensor& tensor) const;
  void read(const PassTensor& slot, const MaybeTensor& tensor);
  Tensor result(int position) const;

  mutable std::optional<bool> deterministic_;
};

// The flags as the bits of a number, the first lowest.
inline Index bits(std::initializer_list<bool> flags) {
  Index number = 0;
  for (auto flag = flags.end(); flag != flags.begin();) number = 2 * number + *--flag;
  return number;
}

template <class T>
Optional<T> optional(const std::optional<T>& value) {
  return {value.value_or(T{}), value.has_value()};
}

}  // namespace opsmith::detail
