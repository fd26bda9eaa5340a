// The host's side of planned kernels: the tensors that they read and write.
#pragma once

#include <deque>
#include <initializer_list>
#include <span>

#include "opsmith/core/context.h"
#include "opsmith/core/divider.h"
#include "opsmith/derived/summed_result.h"

namespace opsmith::detail::planned {

using Divider32 = Divider<std::uint32_t>;
using Dimensions = std::initializer_list<int>;  // innermost first
using Extents = std::initializer_list<Index>;

struct Operand : Buffer {
  // Whether every row starts on a pack of `width` elements.
  bool is_aligned(int width) const;
};

// A result whose sums may be left in parts, one for each block or task that shares them.
struct Parted {
  void* data;
  float* parts;  // null if there is only one
  Index numel;
};

// A result that gets atomic adds.
struct Scattered {
  Operand result;
  Index adds;
  bool by_data;  // the data says where they go
};

constexpr bool kZeroed = true;

class Call {
 public:
  explicit Call(const Launch& launch) : launch(launch) {}

  const Launch& launch;

  // Whether no tensor is empty, and some gradient has come in.
  bool is_ordinary() const;
  bool is(Pass pass) const { return launch.pass.kind == pass; }
  bool is(DType dtype) const { return launch.dtype == dtype; }
  bool is_channels_last(int tensor) const { return launch.host.is_channels_last(tensor); }
  bool has(Role role, int like) const { return result(role, like).present; }
  // Whether the gradient of any of these inputs is wanted.
  bool needs(std::initializer_list<int> inputs) const;

  // The tensor itself if its first `dense` dimensions in `order` are dense, or else such a copy.
  Operand input(Role role, int like, Dimensions order, int dense);
  Operand result(Role role, int like) const;
  // Made at its first use.
  Operand temporary(const char* name, DType dtype, Extents sizes, Dimensions order,
                    bool is_zeroed = false);

  Parted parted(const Operand& result, Index parts);
  // Calls finish(parts, count, result) for each result that parted() has been asked for.
  template <class Finish>
  void finish_parts(const Finish& finish) {
    for (const Unfinished& sum : std::exchange(unfinished_, {}))
      finish(sum.parts, sum.count, sum.result);
  }

  // Runs a stage with the sums that `targets` hold for `results`.
  std::vector<derived::SummedResult> describe(std::span<const Scattered> results) const;
  int position_of(const Operand& result) const;
  std::span<const Scattered> scattered;
  const void* targets = nullptr;

 private:
  struct Copy {
    int slot;
    std::vector<int> order;
    Buffer buffer;
  };
  struct Temporary {
    std::string name;
    std::vector<Index> sizes, strides;
    void* data;
  };
  struct Unfinished {
    float* parts;
    Index count;
    Buffer result;
  };

  std::vector<Copy> copies_;
  std::deque<Temporary> temporaries_;
  std::vector<Unfinished> unfinished_;
};

// OPSMITH_PLANNED=0 leaves every call to the general kernel.
bool plans_enabled();

// False if the general kernel must run: for float64, second order, or sizes past 32 bits.
template <class Params>
bool try_plan(const Launch& launch, const Params& params, bool (*choose)(Call&, const Params&)) {
  Call call(launch);
  return plans_enabled() && call.is_ordinary() && choose(call, params);
}

inline double magnitude(Index number) { return number < 0 ? -double(number) : double(number); }

// Whether a kernel's 32-bit numbers can hold these magnitudes: see planner/host.py.
bool fit(std::initializer_list<double> magnitudes);

// The product of the extents, or 0 if one is not positive or it needs more than 31 bits.
int count_of(Extents extents);

inline Divider32 divider(Index number) {
  return make_divider<std::uint32_t>(number < 1 || number > INT32_MAX ? 1 : number);
}

// Division for a launcher, which may come before the check that the divisor is positive.
namespace host {

inline Index quotient(Index a, Index b) { return b > 0 ? a / b : 0; }
inline Index remainder(Index a, Index b) { return a - b * quotient(a, b); }
inline Index floor_divide(Index a, Index b) { return quotient(a, b) - (remainder(a, b) < 0); }
inline Index modulo(Index a, Index b) { return a - b * floor_divide(a, b); }

}  // namespace host
}  // namespace opsmith::detail::planned
