#include "opsmith/host/tensor.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cctype>
#include <cstring>

// The byte that fills each new CPU tensor, or -1 for none. The test harness sets it, because the
// stable ABI allocates on the CPU without deterministic mode's NaN fill.
extern "C" {
__attribute__((visibility("default"))) int opsmith_fill_byte = -1;
}

namespace opsmith::detail {
namespace {

struct TorchDType {
  DType dtype;
  ScalarType type;
  std::int32_t (*abi_code)();
};

#define OPSMITH_ROW(name, python, scalar, ...) \
  {DType::name, ScalarType::scalar, aoti_torch_dtype_##python},
const TorchDType kTorchDTypes[] = {OPSMITH_DTYPES(OPSMITH_ROW)};
#undef OPSMITH_ROW

std::optional<DType> find_dtype(ScalarType type) {
  for (const TorchDType& row : kTorchDTypes) {
    if (row.type == type) return row.dtype;
  }
  return std::nullopt;
}

std::int32_t abi_code(DType dtype) {
  return std::ranges::find(kTorchDTypes, dtype, &TorchDType::dtype)->abi_code();
}

// A large tensor is fresh from the system, and faulting it in 4 KiB at a time costs more than
// most kernels. NumPy gives the same advice.
void advise_huge_pages(const Tensor& tensor, Index bytes) {
  constexpr std::uintptr_t page = 2 << 20;
  if (bytes < Index{2 * page} || !tensor.is_cpu()) return;
  const auto start = reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr());
  const std::uintptr_t first = (start + page - 1) / page * page;
  madvise(reinterpret_cast<void*>(first), (start + bytes - first) / page * page, MADV_HUGEPAGE);
}

}  // namespace

Device device_of(const Tensor& tensor) {
  Device device{};
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_device_type(tensor.get(), &device.type));
  if (device.type != aoti_torch_device_type_cpu()) device.index = tensor.get_device_index();
  return device;
}

std::optional<DType> dtype_of(const Tensor& tensor) { return find_dtype(tensor.scalar_type()); }

Shape shape_of(const Tensor& tensor) {
  const auto sizes = tensor.sizes();
  return {sizes.begin(), sizes.end()};
}

Buffer geometry_of(const MaybeTensor& tensor) {
  if (!tensor) return {};
  const auto sizes = tensor->sizes();
  return {.present = true,
          .rank = static_cast<int>(sizes.size()),
          .sizes = sizes.data(),
          .strides = tensor->strides().data()};
}

Buffer buffer_of(const MaybeTensor& tensor) {
  Buffer buffer = geometry_of(tensor);
  if (!tensor) return buffer;
  // Results are fresh, and a mutable pointer would copy a lazily cloned input.
  buffer.data = const_cast<void*>(tensor->const_data_ptr());
  buffer.dtype = *dtype_of(*tensor);
  buffer.handle = tensor->get();
  return buffer;
}

Tensor view_as(const Buffer& buffer) {
  AtenTensorHandle whole = static_cast<AtenTensorHandle>(buffer.handle), view;
  const void* start;
  TORCH_ERROR_CODE_CHECK(torch_get_const_data_ptr(whole, &start));
  const Index bytes = static_cast<const char*>(buffer.data) - static_cast<const char*>(start);
  TORCH_ERROR_CODE_CHECK(aoti_torch__reinterpret_tensor(
      whole, buffer.rank, buffer.sizes, buffer.strides, bytes / size_of(buffer.dtype), &view));
  return Tensor(view);
}

MaybeTensor allocate(const Shape& shape, const Order& order, DType dtype, Device device) {
  AtenTensorHandle handle = nullptr;
  const auto status = aoti_torch_empty_strided(static_cast<Index>(shape.size()), shape.data(),
                                               dense_strides(shape, order).data(), abi_code(dtype),
                                               device.type, device.index, &handle);
  if (status != AOTI_TORCH_SUCCESS) return std::nullopt;
  Tensor tensor(handle);
  const Index bytes = numel(shape) * size_of(dtype);
  advise_huge_pages(tensor, bytes);
  if (opsmith_fill_byte >= 0 && bytes > 0 && tensor.is_cpu())
    std::memset(tensor.mutable_data_ptr(), opsmith_fill_byte, bytes);
  return tensor;
}

// The stable ABI turns every exception into one status, but callers tell torch.OutOfMemoryError
// from the rest by its type. So this asks ATen's own resize_() for the same memory. It is looked up
// by its mangled name, which a torch with another signature would not have.
void throw_allocation_error(const Shape& shape, DType dtype, Device device) {
  using Resize = void (*)(AtenTensorHandle, std::span<const Index>, std::optional<std::int8_t>);
  const auto resize = reinterpret_cast<Resize>(
      dlsym(RTLD_DEFAULT,
            "_ZN2at4_ops7resize_4callERKNS_6TensorEN3c108ArrayRefINS5_6SymIntEEESt8optionalINS5_"
            "12MemoryFormatEE"));
  const MaybeTensor empty = allocate({0}, {0}, dtype, device);
  if (resize && empty) resize(empty->get(), shape, std::nullopt);
}

bool has_storage(const Tensor& tensor) {
  Index bytes = 0, offset = 0;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_storage_size(tensor.get(), &bytes));
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_storage_offset(tensor.get(), &offset));
  const Index extent = geometry_of(tensor).extent();
  return extent == 0 || (offset + extent) * static_cast<Index>(tensor.element_size()) <= bytes;
}

std::string describe(DType dtype) { return info_of(dtype).name; }

std::string describe(ScalarType type) {
  if (const auto dtype = find_dtype(type)) return describe(*dtype);
  if (type == ScalarType::Byte) return "uint8";
  if (type == ScalarType::Char) return "int8";
  if (type == ScalarType::Short) return "int16";
  if (type == ScalarType::ComplexFloat) return "complex64";
  if (type == ScalarType::ComplexDouble) return "complex128";
  std::string name = torch::headeronly::toString(type);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

std::string describe(Device device) {
  if (device.type == aoti_torch_device_type_cpu()) return "cpu";
  return device.type == aoti_torch_device_type_cuda() ? concat("cuda:", device.index)
                                                      : "another device";
}

std::string describe(const Shape& shape) {
  std::string text;
  for (Index size : shape) text += concat(text.empty() ? "" : ", ", size);
  return "[" + text + "]";
}

}  // namespace opsmith::detail
