#include "opsmith/host/tensor.h"

#include <cctype>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace opsmith::detail {
namespace {

struct Known {
  ScalarType type;
  std::int32_t (*abi_code)();
  const char* name;
};

// In the order of DType.
const Known kKnown[] = {
    {ScalarType::Half, aoti_torch_dtype_float16, "float16"},
    {ScalarType::BFloat16, aoti_torch_dtype_bfloat16, "bfloat16"},
    {ScalarType::Float, aoti_torch_dtype_float32, "float32"},
    {ScalarType::Double, aoti_torch_dtype_float64, "float64"},
    {ScalarType::Int, aoti_torch_dtype_int32, "int32"},
    {ScalarType::Long, aoti_torch_dtype_int64, "int64"},
    {ScalarType::Bool, aoti_torch_dtype_bool, "bool"},
};

std::optional<DType> find_dtype(ScalarType type) {
  for (std::size_t i = 0; i < std::size(kKnown); ++i) {
    if (kKnown[i].type == type) return static_cast<DType>(i);
  }
  return std::nullopt;
}

// A large tensor is fresh from the system, and faulting it in 4 KiB at a time costs more than
// most kernels. NumPy gives the same advice.
void advise_huge_pages([[maybe_unused]] const Tensor& tensor, [[maybe_unused]] Index bytes) {
#if defined(__linux__)
  constexpr std::uintptr_t page = 2 << 20;
  if (bytes < Index{2 * page} || !tensor.is_cpu()) return;
  const auto start = reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr());
  const std::uintptr_t first = (start + page - 1) / page * page;
  madvise(reinterpret_cast<void*>(first), (start + bytes - first) / page * page, MADV_HUGEPAGE);
#endif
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

MaybeTensor allocate(const Shape& shape, const Order& order, DType dtype, Device device) {
  AtenTensorHandle handle = nullptr;
  const auto status = aoti_torch_empty_strided(
      static_cast<Index>(shape.size()), shape.data(), dense_strides(shape, order).data(),
      kKnown[static_cast<int>(dtype)].abi_code(), device.type, device.index, &handle);
  if (status != AOTI_TORCH_SUCCESS) return std::nullopt;
  Tensor tensor(handle);
  advise_huge_pages(tensor, numel(shape) * size_of(dtype));
  return tensor;
}

std::string describe(DType dtype) { return kKnown[static_cast<int>(dtype)].name; }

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
