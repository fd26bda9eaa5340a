#include "opsmith/host/shaped.h"

#include <torch/csrc/stable/ops.h>

#include <cctype>
#include <string_view>

namespace opsmith::detail {
namespace {

bool has_word(std::string_view text, std::string_view word) {
  const auto is_letter = [&](std::size_t i) {
    return i < text.size() && (std::isalnum(text[i]) || text[i] == '_');
  };
  for (auto at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

}  // namespace

ShapedCall::ShapedCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs)
    : Call(op, pass, inputs), shapes_(op.inputs + op.outputs + op.sums) {
  check_ranks();
  choose_dtype();
  automatic_layout_ = first_input_is_channels_last() ? Layout::channels_last : Layout::row_major;
}

void ShapedCall::check_ranks() {
  const char* batch_source = nullptr;
  for (int i = 0; i < op_.inputs; ++i) {
    if (!inputs_[i]) continue;
    const TensorSpec& spec = op_.tensors[i];
    const Shape shape = shape_of(*inputs_[i]);
    const int extra = static_cast<int>(shape.size()) - spec.rank;
    if (spec.batched ? extra < 0 : extra != 0) {
      fail(concat(spec.name, " should have shape ", spec.shape, ", got ", describe(shape)));
    }
    if (!spec.batched) continue;
    const Shape batch(shape.begin(), shape.begin() + extra);
    if (batch_source && batch != batch_) {
      fail(concat(spec.name, ": the batch dimensions should be ", describe(batch_), ", as in ",
                  batch_source, ", got ", describe(batch)));
    }
    batch_ = batch;
    batch_source = spec.name;
  }
}

void ShapedCall::choose_dtype() {
  const char* source = nullptr;
  for (int i = 0; i < op_.inputs; ++i) {
    if (!inputs_[i] || !op_.tensors[i].is_floating()) continue;
    const auto dtype = dtype_of(*inputs_[i]);
    if (!dtype || !is_floating(*dtype)) {
      fail(concat(name_of(i), " should have a floating dtype, got ",
                  describe(inputs_[i]->scalar_type())));
    }
    if (op_.tensors[i].element == Element::acc) continue;
    if (!source) set_dtype(*dtype, source = name_of(i));
    if (dtype != dtype_)
      fail(concat(name_of(i), " should be ", describe(dtype_), ", as ", source, " is, got ",
                  describe(*dtype)));
  }
  if (!source) set_dtype_without_real_inputs();
}

// Strides of size-1 dimensions do not count: a compiler is free to change them.
bool ShapedCall::first_input_is_channels_last() const {
  const auto given = std::find_if(inputs_.begin(), inputs_.end(),
                                  [](const MaybeTensor& input) { return input.has_value(); });
  const TensorSpec& spec = op_.tensors[given - inputs_.begin()];
  const int rank = spec.kernel_rank();
  if (rank != 4 && rank != 5) return false;
  const Buffer first = geometry_of(*given);
  const int channel = first.rank - rank + 1;
  if (first.sizes[channel] <= 1 || first.strides[channel] == 0) return false;
  bool outside = false;
  for (int dim = channel + 1; dim < first.rank; ++dim) {
    if (first.sizes[dim] <= 1) continue;
    if (first.strides[dim] <= first.strides[channel]) return false;
    outside = true;
  }
  return outside;
}

Size ShapedCall::bind(const char* name, int tensor, int dim) {
  const MaybeTensor& input = inputs_[tensor];
  const Index size = input ? input->size(input->dim() - op_.tensors[tensor].rank + dim) : 0;
  mention(name, size);
  return Size(size);
}

void ShapedCall::add_dimension(int tensor, const char* text, Index size) {
  const Index dim = (op_.tensors[tensor].batched ? batch_.size() : 0) + shapes_[tensor].size();
  shapes_[tensor].push_back(size);
  if (tensor >= op_.inputs ? size >= 0 : inputs_[tensor]->size(dim) == size) return;
  const std::string start = concat(name_of(tensor), ": dimension ", dim);
  if (tensor >= op_.inputs)
    fail(concat(start, ", ", text, ", should not be negative, got ", size, values_in(text)));
  const std::string expected = text == concat(size) ? text : concat(text, " = ", size);
  fail(concat(start, " should be ", expected, ", got ", inputs_[tensor]->size(dim)));
}

std::string ShapedCall::values_in(const char* text) const {
  std::string values;
  for (const auto& [name, value] : known_) {
    if (has_word(text, name)) values += concat(values.empty() ? " (" : ", ", name, " = ", value);
  }
  return values.empty() ? values : values + ")";
}

Call::Form ShapedCall::form(int tensor) const {
  const TensorSpec& spec = op_.tensors[tensor];
  const Layout layout = spec.layout == Layout::automatic ? automatic_layout_ : spec.layout;
  Form form{shapes_[tensor], fixed_order(spec.kernel_rank(), layout)};
  if (!spec.batched) return form;
  // The batch is outermost in every layout, so it folds without a copy.
  const int batch_rank = static_cast<int>(batch_.size());
  form.shape.insert(form.shape.begin(), batch_.begin(), batch_.end());
  form.order.pop_back();
  for (int& dim : form.order) dim += batch_rank - 1;
  for (int dim = batch_rank - 1; dim >= 0; --dim) form.order.push_back(dim);
  return form;
}

Shape ShapedCall::kernel_shape(int tensor) const {
  Shape shape = shapes_[tensor];
  if (op_.tensors[tensor].batched) shape.insert(shape.begin(), batch());
  return shape;
}

Tensor ShapedCall::kernel_view(int like, const Tensor& tensor) const {
  if (!op_.tensors[like].batched || batch_.size() == 1) return tensor;
  // reshape() would copy too, but would lose the type of an out-of-memory error.
  const bool folds = is_foldable(geometry_of(tensor), static_cast<int>(batch_.size()));
  return torch::stable::reshape(
      folds ? tensor : copy(tensor, form(like), *dtype_of(tensor), device_), kernel_shape(like));
}

// ATen code makes its own results. Until it has, a meta tensor says what they should be like.
MaybeTensor ShapedCall::new_result(int like) {
  const Form expected = form(like);
  const bool deferred = op_.aten && numel(expected.shape) > 0;
  return new_tensor(expected, declared_dtype(like),
                    deferred ? Device{aoti_torch_device_type_meta(), -1} : device_);
}

void ShapedCall::adopt(int result, void* handle) {
  Call::adopt(result, handle);
  auto& [like, tensor] = results_[result];
  if (op_.tensors[like].batched && batch_.size() != 1)
    tensor = torch::stable::reshape(*tensor, form(like).shape);
}

// Hand-written kernels get zeros for an output that has no gradient.
MaybeTensor ShapedCall::absent_seed(int like) const {
  if (op_.derived) return std::nullopt;
  const Tensor zeros = new_tensor(form(like), declared_dtype(like), device_);
  TORCH_ERROR_CODE_CHECK(aoti_torch_zero_(zeros.get()));
  return zeros;
}

}  // namespace opsmith::detail
