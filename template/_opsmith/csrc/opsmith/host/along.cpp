#include "opsmith/host/along.h"

namespace opsmith::detail {

AlongCall::AlongCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs,
                     Along along, Index vmapped)
    : BroadcastCall(op, pass, inputs, Unread{}) {
  if (vmapped < 0 || vmapped > rank()) fail(concat("_vmapped is out of range: ", vmapped));
  // As in a built-in op, a tensor with no dimensions is a row of one.
  const Index seen = rank() - vmapped, dims = std::max<Index>(seen, 1);
  for (Index dim : {along.first, along.last}) {
    if (dim < -dims || dim >= dims) {
      fail(concat("it runs along dimension ", dim, ", which the shape ",
                  describe(Shape(shape_.begin() + vmapped, shape_.end())), " lacks"));
    }
  }
  begin_ = vmapped + (along.first + dims) % dims;
  end_ = vmapped + std::min(seen, (along.last + dims) % dims + 1);
  for (int i = 0; i < op.inputs; ++i) {
    if (op.tensors[i].per_row) check_broadcast(i, rows_shape(op.tensors[i].keepdim));
  }
  const Index rows = numel(rows_shape(false));
  if (rows > INT32_MAX) fail(concat("a call may have at most 2^31 - 1 rows, got ", rows));
}

Shape AlongCall::rows_shape(bool keepdim) const {
  Shape shape = shape_;
  std::fill(shape.begin() + begin_, shape.begin() + end_, 1);
  if (!keepdim) shape.erase(shape.begin() + begin_, shape.begin() + end_);
  return shape;
}

Call::Form AlongCall::form(int tensor) const {
  const TensorSpec& spec = op_.tensors[tensor];
  if (!spec.per_row) return BroadcastCall::form(tensor);
  Shape shape = tensor < op_.inputs ? shape_of(*inputs_[tensor]) : rows_shape(spec.keepdim);
  if (spec.components && tensor >= op_.inputs) shape.push_back(spec.components);
  if (is_saved(tensor)) shape.push_back(saved_numbers());
  const int own_rank = static_cast<int>(shape.size());
  return {std::move(shape), fixed_order(own_rank, Layout::row_major)};
}

// An empty row still has results.
bool AlongCall::has_work() { return numel(rows_shape(false)) > 0 || BroadcastCall::has_work(); }

AlongCall::Spread AlongCall::spread(const Buffer& buffer, int tensor) const {
  const TensorSpec& spec = op_.tensors[tensor];
  Spread found;
  int own = buffer.rank;
  for (int dim = rank(); dim >= 0; --dim) {
    const bool lacks = dim == rank() ? !is_saved(tensor) && !spec.components
                                     : is_along(dim) && spec.per_row && !spec.keepdim;
    found.sizes[dim] = lacks || own == 0 ? 1 : buffer.sizes[--own];
    found.strides[dim] = found.sizes[dim] == 1 ? 0 : buffer.strides[own];
  }
  return found;
}

std::vector<AlongCall::Spread> AlongCall::spread(const Launch& launch) const {
  std::vector<Spread> spreads;
  spreads.reserve(pass_.slots);
  for (int slot = 0; slot < pass_.slots; ++slot)
    spreads.push_back(spread(launch.buffers[slot], like(slot)));
  return spreads;
}

Order AlongCall::dims_of(bool row) const {
  Order dims;
  for (int dim : order_) {
    if (shape_[dim] != 1 && is_along(dim) == row) dims.push_back(dim);
  }
  return dims;
}

AlongCall::Runs AlongCall::merge(const Order& dims, const std::vector<Spread>& spreads) const {
  Runs runs;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const auto merges = [&](const Spread& own) { return continues(own, dims[i - 1], dims[i]); };
    if (i == 0 || !std::all_of(spreads.begin(), spreads.end(), merges))
      runs.starts.push_back(dims[i]), runs.counts.push_back(1);
    runs.counts.back() *= shape_[dims[i]];
  }
  return runs;
}

void AlongCall::detour(int slot, const Shape& shape, const Order& inner, const Order& outer,
                       Buffer& buffer, Spread& spread) {
  Order order{rank()};
  order.insert(order.end(), inner.begin(), inner.end());
  order.insert(order.end(), outer.begin(), outer.end());
  for (int dim = 0; dim < rank(); ++dim) {
    if (shape_[dim] == 1) order.push_back(dim);
  }
  const bool is_read = slot < std::ssize(reads_);
  const bool is_summed = !is_read && !std::equal(shape.begin(), shape.end(), spread.sizes);
  Buffer own = buffer;
  own.rank = rank() + 1, own.sizes = spread.sizes, own.strides = spread.strides;
  if (is_summed) buffer.dtype = compute_dtype(buffer.dtype);
  const Tensor& temporary =
      temporaries_.emplace_back(is_read ? copy(view_as(own), {shape, order}, buffer.dtype, device_)
                                        : new_tensor({shape, order}, buffer.dtype, device_));
  if (!is_read) detours_.push_back({view_as(own), temporary});
  buffer.data = temporary.mutable_data_ptr();
  buffer.handle = temporary.get();
  const Shape strides = dense_strides(shape, order);
  for (int dim = 0; dim <= rank(); ++dim) {
    spread.sizes[dim] = shape[dim];
    spread.strides[dim] = shape[dim] == 1 ? 0 : strides[dim];
  }
}

// The last first, since it may stand in for an earlier one's temporary.
void AlongCall::finish_launch() {
  for (auto detour = detours_.rbegin(); detour != detours_.rend(); ++detour)
    sum_into(buffer_of(detour->result), buffer_of(detour->temporary));
}

}  // namespace opsmith::detail
