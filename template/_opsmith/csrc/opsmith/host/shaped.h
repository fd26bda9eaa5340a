// A call of an op whose tensors have declared shapes.
#pragma once

#include "opsmith/host/call.h"
#include "opsmith/host/size.h"

namespace opsmith::detail {

// A binding binds the sizes, defines the others, and states every shape, in that order.
// Expressions come as lambdas, so that a zero divisor is reported with the text that has it.
class ShapedCall final : public Call {
 public:
  ShapedCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs);

  // The size of an input's dimension, counted after any batch dimensions. 0 if it is None.
  Size bind(const char* name, int tensor, int dim);
  // Notes a value for error messages.
  void mention(const char* name, Index value) { known_.emplace_back(name, value); }
  Index batch() const { return numel(batch_); }

  Size define(const char* name, const char* text, const auto& expression) {
    const Size size = evaluate(text, expression);
    if (size < Size(0))
      fail(concat(name, " = ", text, " should not be negative, got ", size.value(),
                  values_in(text)));
    mention(name, size.value());
    return size;
  }

  void require(const char* text, const auto& condition) const {
    if (!evaluate(text, condition)) fail(concat("requires ", text, values_in(text)));
  }

  // States a tensor's next dimension, and checks it if the tensor is an input.
  void expect(int tensor, const char* text, const auto& expression) {
    if (tensor >= op_.inputs || inputs_[tensor])
      add_dimension(tensor, text, evaluate(text, expression).value());
  }
  void expect(int tensor, const char* text, Size size) {
    expect(tensor, text, [size] { return size; });
  }

  using Call::read_inputs;

  std::vector<Index> kernel_shape(int tensor) const override;
  void adopt(int result, void* handle) override;

 private:
  Form form(int tensor) const override;
  DType kernel_dtype(int like, std::optional<DType>) const override { return declared_dtype(like); }
  Tensor kernel_view(int like, const Tensor& tensor) const override;
  MaybeTensor new_result(int like) override;
  MaybeTensor absent_seed(int like) const override;

  auto evaluate(const char* text, const auto& expression) const {
    try {
      return expression();
    } catch (const std::domain_error& error) {
      fail(concat(text, " ", error.what(), values_in(text)));
    }
  }

  void check_ranks();
  void choose_dtype();
  bool first_input_is_channels_last() const;
  void add_dimension(int tensor, const char* text, Index size);
  std::string values_in(const char* text) const;

  Shape batch_;
  std::vector<Shape> shapes_;  // without the batch dimensions
  std::vector<std::pair<const char*, Index>> known_;
  Layout automatic_layout_;
};

}  // namespace opsmith::detail
