// GPU memory that many threads add to.
//
// sum_atomically() decides how each result is summed, and gives the kernel a target for it:
//
//   sum_atomically<float>(launch, results, [&](auto targets) { kernel<<<...>>>(targets[0]); });
//
//   const AtomicTarget<float> target = given.for_this_thread();   // first thing in the kernel
//   target.add(offset, term);
#pragma once

#include <functional>
#include <span>

#include "opsmith/core/overflow.cuh"
#include "opsmith/derived/access.h"
#include "opsmith/derived/fixed_point.cuh"
#include "opsmith/derived/summed_result.h"

namespace opsmith::detail::derived {

enum class SumMode : int {
  plain,        // atomics on F
  doubles,      // atomics on doubles, for long sums of floats
  sampled,      // atomics on F, of which some look for long sums: see core/overflow.cuh
  find_scale,   // deterministic mode's first launch: see fixed_point.cuh
  fixed_point,  // and its second
};

template <class F>
struct AtomicTarget {
  F* data = nullptr;  // offsets into it are those of the result
  SumMode mode = SumMode::plain;
  // Atomics on one address run one after another. Where many terms share an element, neighbouring
  // lanes add theirs up first, and blocks spread theirs over copies of a small result.
  bool contended = false;
  unsigned copies = 1;  // a power of two
  Index copy_stride = 0;
  OverflowTable overflow{};
  FixedPointSums<F> fixed{};

  // Picks this block's copy, and whether this warp looks for long sums. Call it once, at the start
  // of the kernel, while the warp is still converged.
  __device__ __forceinline__ AtomicTarget for_this_thread() const {
    AtomicTarget own = *this;
    own.data += own_copy(copies) * copy_stride * (mode == SumMode::doubles ? 2 : 1);
    // Whole warps look, so that the others pay nothing. Doubles have no wider type to fall back on
    // when a single thread makes a long sum, so there each add draws for itself.
    if (sizeof(F) == 4 && mode == SumMode::sampled && !overflow.is_due()) own.mode = SumMode::plain;
    return own;
  }

  // Whether this thread may use its own atomic adds on data + offset. `data` is aligned for vector
  // ones of 16 bytes. All lanes of a warp get the same answer.
  __device__ __forceinline__ bool is_plain() const { return mode == SumMode::plain; }

  // Right in every mode. A zero touches no memory, so its offset may be anything.
  __device__ __forceinline__ void add(Index offset, F value) const {
    if (is_plain() && !contended) {
      atomic_add_if(value != 0, data + offset, value);
    } else if (mode < SumMode::find_scale) {
      add_floating(mode, contended, data, overflow, offset, value);
    } else {
      add_fixed(mode, contended, fixed, copies, copy_stride, offset, value);
    }
  }

  // Four terms in a row, from a multiple of 4, in deterministic mode.
  __device__ __forceinline__ void add_four_fixed(Index offset, const F (&terms)[4]) const {
    FixedPointSums<F> own = fixed;
    own.words += own_copy(copies) * copy_stride;
    own.take_four(mode == SumMode::find_scale, offset, terms);
  }

 private:
  static __device__ __forceinline__ unsigned own_copy(unsigned copies) {
    return (blockIdx.x + blockIdx.y + blockIdx.z) & (copies - 1);
  }

  // These are out of line, to keep a kernel's loops short. They take values, since a pointer to the
  // target would move it from registers to the stack.
  static __device__ __noinline__ void add_floating(SumMode mode, bool contended, F* data,
                                                   OverflowTable overflow, Index offset, F value) {
    if (mode == SumMode::doubles) {
      double* element = reinterpret_cast<double*>(data) + offset;
      if (!contended || reduce_runs(element, value, Plus{}))
        atomic_add_if(value != 0, element, double(value));
      return;
    }
    F* element = data + offset;
    if ((contended && !reduce_runs(element, value, Plus{})) || value == 0) return;
    if (mode == SumMode::sampled && (sizeof(F) == 4 || overflow.is_due()))
      value = overflow.inspect(element, value);
    atomic_add_if(true, element, value);
  }

  static __device__ __noinline__ void add_fixed(SumMode mode, bool contended,
                                                FixedPointSums<F> fixed, unsigned copies,
                                                Index copy_stride, Index offset, F value) {
    if (mode == SumMode::find_scale) return fixed.find_scale(offset, value, contended);
    fixed.words += own_copy(copies) * copy_stride;
    fixed.add(offset, value, contended);
  }
};

// Sets each result to the sum of what launch_kernel() adds to the target at its position.
// F is the type that the call computes in.
//
// Under torch.use_deterministic_algorithms(True), launch_kernel() is called twice, and no target is
// plain. The kernel must then add the same terms on every launch, though in any order.
template <class F>
void sum_atomically(const Launch& launch, std::span<const SummedResult> results,
                    const std::function<void(std::span<const AtomicTarget<F>>)>& launch_kernel);

}  // namespace opsmith::detail::derived
