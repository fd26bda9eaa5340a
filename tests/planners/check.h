// What the checks of launch planners share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <random>
#include <string>

#include "opsmith/core/divider.h"
#include "opsmith/core/launch.h"

namespace opsmith::detail {

inline std::mt19937_64 generator(0);
inline std::string problem;  // describes the plan that is being checked

inline Index below(Index count) { return static_cast<Index>(generator() % count); }

inline Index one_of(std::initializer_list<Index> values) { return values.begin()[below(values.size())]; }

inline void require(bool holds, const char* claim) {
  if (holds) return;
  std::printf("not so: %s\nfor %s\n", claim, problem.c_str());
  std::exit(1);
}

// On the host, take_remainder() has 32 bits only.
template <class I>
I take(I& number, const Divider<I>& divider) {
  if constexpr (sizeof(I) == 4) return take_remainder(number, divider);
  const I remainder = number % divider.divisor;
  number /= divider.divisor;
  return remainder;
}

// Planners ask their host only for memory, and never touch that memory.
struct FakeHost final : Host {
  void* scratch(Index) override { return reinterpret_cast<void*>(Index{1} << 50); }
  void fail(const std::string&) const override { std::abort(); }
  bool is_deterministic() const override { return false; }
  Buffer rearranged(int, const std::vector<int>&) override { return {}; }
  void nondeterministic() const override {}
  std::vector<Index> kernel_shape(int) const override { std::abort(); }
  bool is_channels_last(int) const override { std::abort(); }
  Buffer temporary(const std::vector<Index>&, const std::vector<int>&, DType) override { return {}; }
  void sum_into(const Buffer&, const Buffer&) override {}
  void adopt(int, void*) override { std::abort(); }
};

}  // namespace opsmith::detail
