// V values that a GPU thread moves in one access, or in several of 16 bytes.
#pragma once

namespace opsmith::detail {

template <class T, int V>
struct alignas(sizeof(T) * V < 16 ? sizeof(T) * V : 16) Vector {
  T values[V];
};

}  // namespace opsmith::detail
