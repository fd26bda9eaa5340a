// How the build asks the C++ compiler what it can prove about an op's function.
//
// A probe is compiled, but never linked or run. It holds markers, which the compiler drops from the
// object file if they are dead code. tools/read_probes.py makes the op's Plan from those that are
// left. So a weaker compiler gives a slower plan, and never a wrong one. There are two sorts:
//
// - One is set under a condition, such as "reduction 2 is a sum". It stays unless that never holds.
// - One is the source of a value, such as the result of reduction 0. It stays if something that is
//   kept, such as the term of reduction 1, depends on that value or on a branch that tests it.
#pragma once

#include <cstring>

#include "opsmith/base.h"

namespace opsmith::detail {

// clang-format off
#if defined(__CUDACC__)
#define OPSMITH_QUESTION __device__ __noinline__ static
#define OPSMITH_MARKER(fact, a, b) "// <opsmith " fact " %" a " %" b ">"
#define OPSMITH_ENTRY __global__
#define OPSMITH_STEP __device__ __forceinline__
#define OPSMITH_WORD "l"
#else
#define OPSMITH_QUESTION __attribute__((flatten, noinline)) static
#define OPSMITH_MARKER(fact, a, b) \
  ".pushsection .rodata\n.ascii \"<opsmith " fact " %c" a " %c" b ">\"\n.popsection"
#define OPSMITH_ENTRY
#define OPSMITH_STEP OP_FN
#define OPSMITH_WORD "r"
#endif
#define OPSMITH_MARK(condition, fact, a, b) \
  if (condition) asm volatile(OPSMITH_MARKER(fact, "0", "1") :: "n"(int{a}), "n"(int{b}))
#define OPSMITH_SOURCE(target, fact, a, b) \
  do { \
    std::uint64_t bits; \
    asm(OPSMITH_MARKER(fact, "1", "2") : "=" OPSMITH_WORD(bits) : "n"(int{a}), "n"(int{b}), \
        "n"(__LINE__)); /* or two sources of one fact would count as equal */ \
    target = from_bits<std::remove_reference_t<decltype(target)>>(bits); \
  } while (false)
// clang-format on

template <class T>
OPSMITH_STEP void keep(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  asm volatile("" ::OPSMITH_WORD(bits));
}

template <class T>
OPSMITH_STEP T from_bits(std::uint64_t bits) {
  T value;
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class Probe>
OPSMITH_ENTRY void probe(const typename Probe::Given* given) {
  OPSMITH_MARK(true, "compiled", 0, 0);
  Probe::ask(*given);
}

// Instantiating this asks all questions.
template <class Probe>
void* keep_probe() {
  return reinterpret_cast<void*>(probe<Probe>);
}

}  // namespace opsmith::detail
