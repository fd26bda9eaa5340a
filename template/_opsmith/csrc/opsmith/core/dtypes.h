// The table of dtypes. All else that C++ knows of them is derived from it.
#pragma once

#include <initializer_list>

#include "opsmith/base.h"

// Each row: its name here, in Python and in torch's ScalarType; the C++ type that stores it; its
// bytes; and the dtype that loops hold it in. Bools are held as wide as floats, to vectorise.
// clang-format off
#define OPSMITH_DTYPES(row)                                    \
  row(float16,  float16,  Half,     Half,         2, float32)  \
  row(bfloat16, bfloat16, BFloat16, BFloat16,     2, float32)  \
  row(float32,  float32,  Float,    float,        4, float32)  \
  row(float64,  float64,  Double,   double,       8, float64)  \
  row(int32,    int32,    Int,      std::int32_t, 4, int32)    \
  row(int64,    int64,    Long,     Index,        8, int64)    \
  row(boolean,  bool,     Bool,     bool,         1, int32)
// clang-format on

namespace opsmith::detail {

#define OPSMITH_ROW(name, ...) name,
enum class DType : std::uint8_t { OPSMITH_DTYPES(OPSMITH_ROW) };
#undef OPSMITH_ROW

struct DTypeInfo {
  DType dtype;
  const char* name;
  int bytes;
  DType held_as;
};

#define OPSMITH_ROW(name, python, scalar, stored, bytes, held) \
  {DType::name, #python, bytes, DType::held},
inline constexpr DTypeInfo kDTypes[] = {OPSMITH_DTYPES(OPSMITH_ROW)};
#undef OPSMITH_ROW
constexpr int kDTypeCount = sizeof(kDTypes) / sizeof(DTypeInfo);

constexpr DTypeInfo info_of(DType dtype) {
  for (const DTypeInfo& info : kDTypes) {
    if (info.dtype == dtype) return info;
  }
  __builtin_unreachable();
}

constexpr int size_of(DType dtype) { return info_of(dtype).bytes; }

constexpr DType compute_dtype(DType dtype) { return info_of(dtype).held_as; }

constexpr bool is_floating(DType dtype) {
  return compute_dtype(dtype) == DType::float32 || compute_dtype(dtype) == DType::float64;
}

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (DType dtype : dtypes) bits_ |= bit(dtype);
  }
  constexpr bool has(DType dtype) const { return bits_ & bit(dtype); }

  // Whether a call in any of them computes in `compute`.
  constexpr bool computes_in(DType compute) const {
    bool found = false;
    for (const DTypeInfo& info : kDTypes) found |= has(info.dtype) && info.held_as == compute;
    return found;
  }

 private:
  static constexpr unsigned bit(DType dtype) { return 1u << static_cast<int>(dtype); }

  unsigned bits_ = 0;
};

}  // namespace opsmith::detail
