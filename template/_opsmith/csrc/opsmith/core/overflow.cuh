// Keeps long sums of atomic adds accurate, as overflow.h does on the CPU.
//
// Some adds, chosen at random, take their element's value out with an atomic exchange. A value that
// has grown far beyond the term goes to a hash table of accurate sums, and any other is added back
// with the term. A last kernel empties the table into the elements.
#pragma once

#include <bit>

#include "opsmith/core/launch.h"
#include "opsmith/core/overflow.h"

namespace opsmith::detail {

struct OverflowTable {
  struct Entry {
    unsigned long long address;  // 0 while the entry is free
    double high, low;            // the sum, and what rounding took from it
  };

  Entry* entries = nullptr;  // null if no sum of the launch can be long
  unsigned mask = 0;
  unsigned chance = 0;  // of a look, out of 2^32

  // How many entries serve about `terms` adds to `numel` elements: 0, or a power of two.
  static unsigned capacity_for(Index terms, Index numel) {
    if (terms < 4 * kLongSum || numel == 0) return 0;
    const Index wanted = std::clamp<Index>(terms / (16 * kLongSum), 1 << 10, 1 << 20);
    return std::bit_ceil(static_cast<unsigned>(std::min(wanted, 8 * numel)));
  }

  // Adds the entries back to their elements. It is in finish.cu.
  void restore(const Launch& launch) const;

  // True by chance, and alike in all lanes of a warp. The clock saves keeping a counter.
  __device__ __forceinline__ bool is_due() const {
    unsigned clock;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(clock));
    return clock * 2654435761u < chance;
  }

  // Returns what is left to add to the element.
  template <class F>
  __device__ __forceinline__ F inspect(F* element, F term) const {
    F value;
    if constexpr (sizeof(F) == 4) {
      value = atomicExch(element, 0.0f);
    } else {
      value = __longlong_as_double(atomicExch(reinterpret_cast<unsigned long long*>(element), 0));
    }
    const bool is_long = fabs(value) > kLongSum * fabs(term) && value - value == 0;
    return is_long && add(element, value) ? term : value + term;
  }

 private:
  // False if the table has no room there.
  __device__ __forceinline__ bool add(const void* element, double value) const {
    const auto address = reinterpret_cast<unsigned long long>(element);
    const unsigned first = address * 0x9e3779b97f4a7c15 >> 40;
    OP_NO_UNROLL
    for (unsigned probe = 0; probe < 8; ++probe) {
      Entry& entry = entries[(first + probe) & mask];
      const unsigned long long owner = atomicCAS(&entry.address, 0, address);
      if (owner != 0 && owner != address) continue;
      const double before = atomicAdd(&entry.high, value);
      const double rounded_off = value - ((before + value) - before);
      if (rounded_off != 0 && isfinite(rounded_off)) atomicAdd(&entry.low, rounded_off);
      return true;
    }
    return false;
  }
};

}  // namespace opsmith::detail
