#include "opsmith/host/broadcast.h"

namespace opsmith::detail {
namespace {

DType promote_pair(DType a, DType b) {
  if (a == b) return a;
  return size_of(a) == size_of(b) ? DType::float32 : size_of(a) > size_of(b) ? a : b;
}

}  // namespace

BroadcastCall::BroadcastCall(const Declaration& op, Pass pass,
                             std::initializer_list<MaybeTensor> inputs)
    : BroadcastCall(op, pass, inputs, Unread{}) {
  read_inputs();
}

BroadcastCall::BroadcastCall(const Declaration& op, Pass pass,
                             std::initializer_list<MaybeTensor> inputs, Unread)
    : Call(op, pass, inputs) {
  std::vector<Buffer> geometries(op.inputs);
  for (int i = 0; i < op.inputs; ++i) {
    if (!op.tensors[i].per_row) geometries[i] = leading_geometry(i);
  }
  shape_ = broadcast_shape(geometries);
  for (int i = 0; i < op.inputs; ++i) {
    if (!op.tensors[i].per_row) check_broadcast(i, shape_);
  }
  order_ = stride_order(shape_, geometries);
  promote();
}

Buffer BroadcastCall::leading_geometry(int i) const {
  Buffer input = geometry_of(inputs_[i]);
  const int components = op_.tensors[i].components;
  if (components && inputs_[i] && (input.rank == 0 || input.sizes[--input.rank] != components)) {
    fail(concat(name_of(i), " should have a last dimension of ", components, ", got shape ",
                describe(shape_of(*inputs_[i]))));
  }
  return input;
}

void BroadcastCall::check_broadcast(int i, const Shape& shape) const {
  const Buffer input = leading_geometry(i);
  if (input.rank > std::ssize(shape)) {
    fail(concat(name_of(i), " should broadcast to ", describe(shape), ", got shape ",
                describe(shape_of(*inputs_[i]))));
  }
  for (int dim = 0; dim < input.rank; ++dim) {
    const Index size = shape[shape.size() - input.rank + dim];
    if (input.sizes[dim] == 1 || input.sizes[dim] == size) continue;
    fail(concat(name_of(i), ": dimension ", dim, " should be ", size, size == 1 ? "" : " or 1",
                " to broadcast to ", describe(shape), ", got ", input.sizes[dim]));
  }
}

// Tensors with dimensions outrank those without, and integers count only when all are integers.
void BroadcastCall::promote() {
  std::optional<DType> widest[2];
  const char* source[2] = {};
  for (int i = 0; i < op_.inputs; ++i) {
    if (!inputs_[i] || op_.tensors[i].element != Element::real) continue;
    const auto dtype = dtype_of(*inputs_[i]);
    if (!dtype || !is_floating(*dtype)) continue;
    const int rank = inputs_[i]->dim() > 0 ? 0 : 1;
    const DType promoted = promote_pair(widest[rank].value_or(*dtype), *dtype);
    if (promoted != widest[rank])
      source[rank] = promoted == *dtype ? name_of(i) : "the promoted dtype";
    widest[rank] = promoted;
  }
  const int rank = widest[0] ? 0 : 1;
  widest[rank] ? set_dtype(*widest[rank], source[rank]) : set_dtype_without_real_inputs();
}

Call::Form BroadcastCall::form(int tensor) const {
  Shape shape = tensor < op_.inputs ? shape_of(*inputs_[tensor]) : shape_;
  const TensorSpec& spec = op_.tensors[tensor];
  if (spec.components && tensor >= op_.inputs) shape.push_back(spec.components);
  const int rank = static_cast<int>(shape.size()) - (spec.components > 0);
  Order order =
      spec.layout == Layout::automatic
          ? trailing_order(order_, rank)
          : trailing_order(fixed_order(static_cast<int>(shape_.size()), spec.layout), rank);
  if (spec.components) order.insert(order.begin(), rank);
  return {std::move(shape), std::move(order)};
}

// Kernels that compute in float32 read and write the 16-bit dtypes too, so those need no copy.
DType BroadcastCall::kernel_dtype(int like, std::optional<DType> own) const {
  if (!op_.tensors[like].is_floating() || !own || !is_floating(*own)) return declared_dtype(like);
  return compute_dtype(*own) == compute_dtype(dtype_) ? *own : compute_dtype(dtype_);
}

bool BroadcastCall::may_move(const Tensor& tensor) const {
  return tensor.dim() == 0 && tensor.is_cpu();
}

// An input that is broadcast against an empty one has a gradient of zeros.
bool BroadcastCall::has_work() {
  if (numel(shape_) > 0) return Call::has_work();
  for (const Result& result : results_) {
    if (result.tensor) TORCH_ERROR_CODE_CHECK(aoti_torch_zero_(result.tensor->get()));
  }
  return false;
}

}  // namespace opsmith::detail
