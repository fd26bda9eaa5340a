#include "opsmith/host/call.h"

#include <torch/csrc/stable/ops.h>

namespace opsmith::detail {
namespace {

bool is_whole_number(ScalarType type) {
  return type == ScalarType::Byte || type == ScalarType::Char || type == ScalarType::Short ||
         type == ScalarType::Int || type == ScalarType::Long || type == ScalarType::Bool;
}

// The stable ABI has no getter for it, but a new tensor has it.
DType default_dtype() {
  using torch::stable::detail::from;
  StableIValue stack[] = {from(Ints{0}),      from(std::nullopt), from(std::nullopt),
                          from(std::nullopt), from(std::nullopt), from(std::nullopt)};
  TORCH_ERROR_CODE_CHECK(
      torch_call_dispatcher("aten::empty", "memory_format", stack, TORCH_ABI_VERSION));
  return dtype_of(torch::stable::detail::to<Tensor>(stack[0])).value();
}

}  // namespace

Call::Call(const Declaration& op, Pass pass, std::initializer_list<MaybeTensor> inputs)
    : op_(op), pass_(op.pass(pass)), inputs_(inputs), device_{aoti_torch_device_type_cpu(), 0} {
  for (int i = 0; i < op.inputs; ++i) {
    MaybeTensor& input = inputs_[i];
    if (input && !input->defined()) input.reset();
    if (!input) {
      if (!op.tensors[i].optional) fail(concat(name_of(i), " should be a tensor, got None"));
      continue;
    }
    if (input->dim() > kMaxRank) {
      fail(
          concat(name_of(i), " should have at most ", kMaxRank, " dimensions, got ", input->dim()));
    }
    check_dtype(i, name_of(i), *input);
    if (!on_gpu()) device_ = device_of(*input);
  }
}

void Call::fail(const std::string& message) const {
  throw std::runtime_error(concat(op_.name, ": ", message));
}

void Call::check_dtype(int like, const char* name, const Tensor& tensor) const {
  const auto dtype = dtype_of(tensor);
  const bool floating = op_.tensors[like].is_floating();
  if (floating ? dtype || is_whole_number(tensor.scalar_type()) : dtype == declared_dtype(like))
    return;
  fail(concat(name, " should be ",
              floating ? "float16, bfloat16, float32 or float64" : describe(declared_dtype(like)),
              ", got ", describe(tensor.scalar_type())));
}

int Call::check_length(const char* name, const Ints& values, int length) const {
  const Index size = static_cast<Index>(values.size());
  if (length ? size == length : size <= kMaxListSize) return static_cast<int>(size);
  fail(concat(name, " should have ", length ? concat(length) : concat("at most ", kMaxListSize),
              " values, got ", describe(values)));
}

void Call::set_dtype(DType dtype, const char* source) {
  dtype_ = dtype;
  if (op_.dtypes.has(dtype)) return;
  std::string built;
  for (const DTypeInfo& known : kDTypes) {
    if (op_.dtypes.has(known.dtype)) built += concat(built.empty() ? "" : " or ", known.name);
  }
  fail(concat(source, " should be ", built, ", got ", describe(dtype)));
}

void Call::set_dtype_without_real_inputs() {
  for (int i = 0; i < op_.inputs; ++i) {
    if (inputs_[i] && dtype_of(*inputs_[i]) == DType::float64)
      return set_dtype(DType::float64, name_of(i));
  }
  set_dtype(default_dtype(), "the default dtype");
}

DType Call::declared_dtype(int tensor) const { return op_.tensors[tensor].dtype_in(dtype_); }

// A gradient has its input's own dtype, whatever the call computes in. So has an output that is
// declared like an input, unless that has no dimensions and so no say in promotion.
DType Call::result_dtype(int like) const {
  const int model = op_.tensors[like].dtype_of;
  const int input = like < op_.inputs ? like : model >= 0 && inputs_[model]->dim() > 0 ? model : -1;
  const auto own = input >= 0 ? dtype_of(*inputs_[input]) : std::nullopt;
  return own && is_floating(*own) ? *own : declared_dtype(like);
}

Tensor Call::new_tensor(const Form& form, DType dtype, Device device) const {
  if (MaybeTensor tensor = allocate(form.shape, form.order, dtype, device))
    return *std::move(tensor);
  throw_allocation_error(form.shape, dtype, device);
  fail(concat("could not allocate ", describe(dtype), describe(form.shape), " on ",
              describe(device)));
}

Tensor Call::copy(const Tensor& tensor, const Form& form, DType dtype, Device device) const {
  const Tensor target = new_tensor(form, dtype, device);
  if (fast_transpose && dtype_of(tensor) == dtype && device_of(tensor) == device) {
    if (auto job = as_transposition(geometry_of(tensor), form.order)) {
      const torch::stable::accelerator::DeviceGuard guard(device.index);
      job->element_bytes = size_of(dtype);
      job->to = target.mutable_data_ptr();
      job->from = tensor.const_data_ptr();
      job->stream = current_stream(device.index);
      if (fast_transpose(*job, *this)) return target;
    }
  }
  TORCH_ERROR_CODE_CHECK(aoti_torch_copy_(target.get(), tensor.get(), /*non_blocking=*/0));
  return target;
}

void* Call::scratch(Index bytes) {
  const Form words{{cdiv(bytes, 4)}, {0}};
  return temporaries_.emplace_back(new_tensor(words, DType::int32, device_)).mutable_data_ptr();
}

// The stable ABI cannot read the setting, so the Python package defines ops that do.
bool Call::is_deterministic() const {
  if (!deterministic_) {
    StableIValue stack[1] = {};
    const std::string query = std::string(op_.package) + "::_is_deterministic";
    deterministic_ =
        torch_call_dispatcher(query.c_str(), "", stack, TORCH_ABI_VERSION) == AOTI_TORCH_SUCCESS &&
        torch::stable::detail::to<bool>(stack[0]);
  }
  return *deterministic_;
}

void Call::nondeterministic() const {
  const std::string name = std::string(op_.name) + (pass_.reverse ? "_backward" : "");
  StableIValue stack[] = {torch::stable::detail::from(name)};
  const std::string query = std::string(op_.package) + "::_alert_nondeterministic";
  const bool answered =
      torch_call_dispatcher(query.c_str(), "", stack, TORCH_ABI_VERSION) == AOTI_TORCH_SUCCESS;
  if (answered && torch::stable::detail::to<bool>(stack[0])) {
    throw std::runtime_error(name +
                             " does not have a deterministic implementation, but you set "
                             "'torch.use_deterministic_algorithms(True)'. "
                             "Turn that off for this op, or pass 'warn_only=True'.");
  }
}

bool Call::is_channels_last(int tensor) const {
  const Order order = form(tensor).order;
  return !order.empty() && order[0] != static_cast<int>(order.size()) - 1;
}

Buffer Call::rearranged(int slot, const Order& order) {
  const Tensor& tensor = *reads_[slot];
  const Form form{shape_of(tensor), order};
  return buffer_of(temporaries_.emplace_back(copy(tensor, form, *dtype_of(tensor), device_)));
}

Buffer Call::temporary(const Shape& sizes, const Order& order, DType dtype) {
  return buffer_of(temporaries_.emplace_back(new_tensor({sizes, order}, dtype, device_)));
}

void Call::sum_into(const Buffer& result, const Buffer& parts) {
  Shape dims;
  for (int dim = 0; dim < result.rank; ++dim) {
    if (result.sizes[dim] != parts.sizes[dim]) dims.push_back(dim);
  }
  const Tensor sum = dims.empty() ? view_as(parts) : torch::stable::sum(view_as(parts), dims, true);
  TORCH_ERROR_CODE_CHECK(aoti_torch_copy_(view_as(result).get(), sum.get(), /*non_blocking=*/0));
}

void Call::adopt(int result, void* handle) {
  results_[result].tensor = Tensor(static_cast<AtenTensorHandle>(handle));
}

void Call::read_inputs() {
  for (int i = 0; i < op_.inputs; ++i) read(pass_.tensors[i], inputs_[i]);
}

void Call::read(const Tensors& tensors) {
  const int count = pass_.count(Use::read) - op_.inputs;
  if (std::ssize(tensors) != count)
    fail(concat("expected ", count, " tensors, got ", tensors.size()));
  for (int i = 0; i < count; ++i) {
    const PassTensor& slot = pass_.tensors[op_.inputs + i];
    const bool given = tensors[i] && tensors[i]->defined();
    if (!given && slot.role == Role::value)
      fail(concat(slot.name, " should be a tensor, got None"));
    read(slot, given ? tensors[i] : absent_seed(slot.like));
  }
}

void Call::read(const PassTensor& slot, const MaybeTensor& tensor) {
  const int like = slot.like;
  const char* name = slot.name;
  if (!tensor) {
    reads_.emplace_back();
    return;
  }
  if (like < op_.inputs && !inputs_[like])
    fail(concat(name, " should be None, as ", name_of(like), " is"));
  const Form expected = form(like);
  if (shape_of(*tensor) != expected.shape) {
    fail(concat(name, " should have shape ", describe(expected.shape), ", got ",
                describe(shape_of(*tensor))));
  }
  const bool elsewhere = device_of(*tensor) != device_;
  if (elsewhere && !may_move(*tensor)) {
    fail(concat(name, " should be on ", describe(device_), ", got ", describe(device_of(*tensor))));
  }
  check_dtype(like, name, *tensor);
  if (!has_storage(*tensor)) fail(concat(name, " has no data: its storage was freed or shrunk"));
  const auto own = dtype_of(*tensor);
  const DType dtype = kernel_dtype(like, own);
  const bool usable = !elsewhere && own == dtype &&
                      (!op_.contiguous || is_dense(geometry_of(tensor), expected.order));
  reads_.push_back(kernel_view(like, usable ? *tensor : copy(*tensor, expected, dtype, device_)));
}

MaybeTensor Call::new_result(int like) {
  return new_tensor(form(like), kernel_dtype(like, result_dtype(like)), device_);
}

void Call::allocate_results(Index needed) {
  for (int slot = 0; slot < pass_.slots; ++slot) {
    if (pass_.tensors[slot].use != Use::written) continue;
    const int like = pass_.tensors[slot].like;
    const bool exists = (needed >> results_.size() & 1) && (like >= op_.inputs || inputs_[like]);
    results_.push_back({like, exists ? new_result(like) : std::nullopt});
  }
}

bool Call::has_work() {
  return std::any_of(results_.begin(), results_.end(), [](const Result& result) {
    return result.tensor && result.tensor->numel() > 0;
  });
}

Launch Call::prepare_launch() {
  Launch launch{
      *this, pass_, dtype_, current_stream(device_.index), {}, static_cast<int>(reads_.size())};
  launch.buffers.reserve(reads_.size() + results_.size());
  const auto add = [&](const MaybeTensor& tensor) { launch.buffers.push_back(buffer_of(tensor)); };
  for (const MaybeTensor& tensor : reads_) add(tensor);
  for (const auto& [like, tensor] : results_) {
    add(tensor ? MaybeTensor(temporaries_.emplace_back(kernel_view(like, *tensor))) : std::nullopt);
  }
  return launch;
}

Tensor Call::result(int position) const {
  const auto& [like, tensor] = results_[position];
  if (!tensor) return Tensor();
  const DType dtype = result_dtype(like);
  const Device device = like < op_.inputs ? device_of(*inputs_[like]) : device_;
  if (dtype_of(*tensor) == dtype && device == device_) return *tensor;
  return copy(*tensor, form(like), dtype, device);
}

}  // namespace opsmith::detail
