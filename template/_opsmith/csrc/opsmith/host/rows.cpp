#include "opsmith/host/rows.h"

#include <torch/csrc/stable/ops.h>

namespace opsmith::detail {

RowsCall::RowsCall(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs,
                   Along along, Index vmapped, const RowFacts& facts)
    : BroadcastCall(op, pass, inputs, Unread{}), facts_(facts) {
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
  for (int i = op.inputs; facts.has_max && length() == 0 && !is_saved(i); ++i) {
    if (op.tensors[i].per_row) fail("an empty row has no maximum or minimum");
  }
  read_inputs();
}

Shape RowsCall::rows_shape(bool keepdim) const {
  Shape shape = shape_;
  std::fill(shape.begin() + begin_, shape.begin() + end_, 1);
  if (!keepdim) shape.erase(shape.begin() + begin_, shape.begin() + end_);
  return shape;
}

Call::Form RowsCall::form(int tensor) const {
  const TensorSpec& spec = op_.tensors[tensor];
  if (!spec.per_row) return BroadcastCall::form(tensor);
  Shape shape = tensor < op_.inputs ? shape_of(*inputs_[tensor]) : rows_shape(spec.keepdim);
  if (is_saved(tensor)) shape.push_back(facts_.saved);
  const int own_rank = static_cast<int>(shape.size());
  return {std::move(shape), fixed_order(own_rank, Layout::row_major)};
}

// An empty row still has results.
bool RowsCall::has_work() { return numel(rows_shape(false)) > 0 || BroadcastCall::has_work(); }

const MaybeTensor& RowsCall::tensor_in(int slot) const {
  return slot < std::ssize(reads_) ? reads_[slot] : results_[slot - reads_.size()].tensor;
}

RowsCall::Spread RowsCall::spread(const Buffer& buffer, int tensor) const {
  const TensorSpec& spec = op_.tensors[tensor];
  Spread found;
  int own = buffer.rank;
  for (int dim = rank(); dim >= 0; --dim) {
    const bool lacks =
        dim == rank() ? !is_saved(tensor) : is_along(dim) && spec.per_row && !spec.keepdim;
    found.sizes[dim] = lacks || own == 0 ? 1 : buffer.sizes[--own];
    found.strides[dim] = found.sizes[dim] == 1 ? 0 : buffer.strides[own];
  }
  return found;
}

// A slot's tensor with all the dimensions of a Spread.
Tensor RowsCall::view(int slot) const {
  const MaybeTensor& tensor = tensor_in(slot);
  const Spread whole = spread(geometry_of(tensor), like(slot));
  AtenTensorHandle handle;
  TORCH_ERROR_CODE_CHECK(aoti_torch__reinterpret_tensor(tensor->get(), rank() + 1, whole.sizes,
                                                        whole.strides, 0, &handle));
  return Tensor(handle);
}

// A bit for each dimension outside the row in which the tensor is broadcast.
unsigned RowsCall::broadcast_dims(const Spread& spread) const {
  unsigned dims = 0;
  for (int dim = 0; dim < rank(); ++dim)
    dims |= unsigned{!is_along(dim) && spread.sizes[dim] < shape_[dim]} << dim;
  return dims;
}

// Gives the kernel a temporary in place of a slot's tensor.
void RowsCall::detour(int slot, const Shape& shape, const Order& order, Buffer& buffer,
                      Spread& spread) {
  const bool is_read = slot < std::ssize(reads_);
  const bool is_summed = !is_read && !std::equal(shape.begin(), shape.end(), spread.sizes);
  if (is_summed) buffer.dtype = compute_dtype(buffer.dtype);
  const Tensor& temporary =
      temporaries_.emplace_back(is_read ? copy(view(slot), {shape, order}, buffer.dtype, device_)
                                        : new_tensor({shape, order}, buffer.dtype, device_));
  if (!is_read) detours_.push_back({slot, temporary});
  buffer.data = temporary.mutable_data_ptr();
  const Shape strides = dense_strides(shape, order);
  for (int dim = 0; dim <= rank(); ++dim) {
    spread.sizes[dim] = shape[dim];
    spread.strides[dim] = shape[dim] == 1 ? 0 : strides[dim];
  }
}

Launch RowsCall::prepare_launch() {
  Launch launch = Call::prepare_launch();
  const int slots = pass_.slots;
  std::vector<Spread> spreads;
  spreads.reserve(slots);
  for (int slot = 0; slot < slots; ++slot)
    spreads.push_back(spread(launch.buffers[slot], like(slot)));

  // The kernel sums over the dimensions in which all broadcast gradients are broadcast.
  const auto can_sum = [&](int slot) {
    return slot >= launch.reads && launch.buffers[slot].present &&
           !op_.tensors[like(slot)].per_row && broadcast_dims(spreads[slot]) != 0;
  };
  unsigned summed = ~0u;
  for (int slot = 0; slot < slots; ++slot)
    summed &= can_sum(slot) ? broadcast_dims(spreads[slot]) : ~0u;

  // Each is innermost first. Where the position matters, a row's elements keep their own order.
  Order along, outer;
  for (int dim : order_) {
    if (shape_[dim] != 1) (is_along(dim) ? along : outer).push_back(dim);
  }
  if (facts_.uses_position) std::sort(along.rbegin(), along.rend());
  std::stable_partition(outer.begin(), outer.end(), [&](int dim) { return summed >> dim & 1; });

  // Whether a dimension goes on in memory where the one inside it ends.
  const auto continues = [&](const Spread& spread, int inner, int dim) {
    return spread.strides[dim] == spread.strides[inner] * shape_[inner];
  };
  Order starts;  // of the runs of `outer` that every tensor can view as one dimension
  Shape counts;
  const auto arrange = [&](bool makes_all_whole) {
    for (int slot = 0; slot < slots; ++slot) {
      if (!launch.buffers[slot].present) continue;
      Spread& own = spreads[slot];
      const bool is_result = slot >= launch.reads, stays_summed = !makes_all_whole && can_sum(slot);
      Shape shape(own.sizes, own.sizes + rank() + 1);
      for (int dim : outer) {
        if (makes_all_whole || (is_result && !(stays_summed && summed >> dim & 1)))
          shape[dim] = shape_[dim];
      }
      bool fits = !makes_all_whole;
      for (std::size_t i = 1; i < along.size(); ++i) fits &= continues(own, along[i - 1], along[i]);
      for (int dim : along) {
        if (!op_.tensors[like(slot)].per_row && (is_result || !fits)) shape[dim] = shape_[dim];
      }
      if (fits && std::equal(shape.begin(), shape.end(), own.sizes)) continue;
      Order order{rank()};
      order.insert(order.end(), along.begin(), along.end());
      order.insert(order.end(), outer.begin(), outer.end());
      for (int dim = 0; dim < rank(); ++dim) {
        if (shape_[dim] == 1) order.push_back(dim);
      }
      detour(slot, shape, order, launch.buffers[slot], own);
    }
    starts.clear(), counts.clear();
    for (std::size_t i = 0; i < outer.size(); ++i) {
      const auto merges = [&](const Spread& own) { return continues(own, outer[i - 1], outer[i]); };
      if (i == 0 || !std::all_of(spreads.begin(), spreads.end(), merges))
        starts.push_back(outer[i]), counts.push_back(1);
      counts.back() *= shape_[outer[i]];
    }
  };
  arrange(false);
  if (starts.size() > 3) {
    detours_.clear();
    arrange(true);
  }

  views_.assign(slots, {{1, 1, 1, 1}, {}});
  for (int slot = 0; slot < slots; ++slot) {
    auto& [sizes, strides] = views_[slot];
    const Spread& own = spreads[slot];
    const bool per_row = op_.tensors[like(slot)].per_row;
    sizes[0] = per_row ? own.sizes[rank()] : length();
    strides[0] = own.strides[per_row || along.empty() ? rank() : along[0]];
    for (std::size_t i = 0; i < starts.size(); ++i)
      sizes[i + 1] = counts[i], strides[i + 1] = own.strides[starts[i]];
    Buffer& buffer = launch.buffers[slot];
    buffer.rank = 4, buffer.sizes = sizes.data(), buffer.strides = strides.data();
  }
  return launch;
}

void RowsCall::finish_launch() {
  for (const auto& [slot, temporary] : detours_) {
    const Tensor target = view(slot);
    Shape dims;
    for (int dim = 0; dim < rank(); ++dim) {
      if (target.size(dim) != temporary.size(dim)) dims.push_back(dim);
    }
    const Tensor source = dims.empty() ? temporary : torch::stable::sum(temporary, dims, true);
    TORCH_ERROR_CODE_CHECK(aoti_torch_copy_(target.get(), source.get(), /*non_blocking=*/0));
  }
}

}  // namespace opsmith::detail
