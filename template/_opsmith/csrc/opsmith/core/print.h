// Printing from a kernel, on either device.
#pragma once

#include <stdio.h>

#include "opsmith/base.h"

namespace opsmith {
namespace detail {

// A value as printf takes it: text, a long long or a double.
template <class T>
OP_FN auto printable(const T& value) {
  if constexpr (std::is_convertible_v<T, const char*>) {
    return static_cast<const char*>(value);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<long long>(value);
  } else if constexpr (requires { T::kOrder; }) {  // a number of autodiff/
    return static_cast<double>(detach(value));
  } else {
    static_assert(
        std::is_constructible_v<float, T>,
        "print() takes text and numbers. Index a tensor, as in op.x(n), and write *op.bias "
        "for an optional.");
    return static_cast<double>(value);
  }
}

}  // namespace detail

// Prints text and numbers on one line, with spaces between: print("y at", n, "is", y).
template <class... Values>
OP_FN void print(const Values&... values) {
  // One call, so that the lines of different threads do not mix.
  char format[6 * sizeof...(Values) + 2] = {};
  char* end = format;
  [[maybe_unused]] const auto append = [&](auto value) {
    using T = decltype(value);
    if (end != format) *end++ = ' ';
    const char* code = std::is_pointer_v<T> ? "%s" : std::is_integral_v<T> ? "%lld" : "%.9g";
    while (*code) *end++ = *code++;
  };
  (append(detail::printable(values)), ...);
  *end = '\n';
  ::printf(format, detail::printable(values)..., 0);
#if !defined(__CUDA_ARCH__)
  fflush(stdout);
#endif
}

}  // namespace opsmith
