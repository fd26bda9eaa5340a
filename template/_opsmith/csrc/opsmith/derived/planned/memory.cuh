// How planned GPU kernels load, store and add: one element, or a pack of up to 16 bytes.
#pragma once

#include "opsmith/core/words.cuh"
#include "opsmith/derived/atomic_sums.cuh"
#include "opsmith/derived/planned/scalars.h"

#define PLANNED_FN __device__ __forceinline__

namespace opsmith::detail::planned {

// What a stored T is computed as.
template <class T>
using Held = std::conditional_t<std::is_integral_v<T>, T, float>;

// pointer + offset. Left to itself, nvcc works each address out anew in four instructions.
template <class T>
PLANNED_FN T* plus(T* pointer, int offset) {
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(pointer) : "r"(offset), "n"(sizeof(T)));
  return pointer;
}

template <class T>
PLANNED_FN Held<T> load(const T* source, bool live = true) {
  return static_cast<Held<T>>(derived::load_if(live, source));
}

// A pack stays in the words that it came in, and each element is converted where it is used.
template <class T, int N>
struct Loaded {
  unsigned words[cdiv(sizeof(T) * N, 4)] = {};

  PLANNED_FN Held<T> operator[](int i) const {
    if constexpr (sizeof(T) == 8) {
      return T(std::uint64_t{words[2 * i + 1]} << 32 | words[2 * i]);
    } else {
      return unpacked<Held<T>, T>(words, i);
    }
  }
};

// Marks packs that are used once, which the cache then drops first.
constexpr bool kStreaming = true;

// Zeros unless `live`. It is one predicated instruction: see derived/access.h.
template <int N, bool Streams = false, class T>
PLANNED_FN Loaded<T, N> load_pack(const T* source, bool live = true) {
  Loaded<T, N> pack;
  unsigned* w = pack.words;
  if constexpr (sizeof(T) * N == 16 && Streams) {
    asm("{.reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.cs.v4.b32 {%0, %1, %2, %3}, [%4];}"
        : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
        : "l"(source), "r"(int(live)));
  } else if constexpr (sizeof(T) * N == 16) {
    asm("{.reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];}"
        : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
        : "l"(source), "r"(int(live)));
  } else if constexpr (sizeof(T) * N == 8) {
    asm("{.reg .pred p; setp.ne.u32 p, %3, 0; @p ld.global.nc.v2.b32 {%0, %1}, [%2];}"
        : "+r"(w[0]), "+r"(w[1])
        : "l"(source), "r"(int(live)));
  } else {
    using Word = std::conditional_t<sizeof(T) * N == 4, unsigned, std::uint16_t>;
    w[0] = derived::load_if(live, reinterpret_cast<const Word*>(source));
  }
  return pack;
}

template <bool Streams = false, class T, class... Values>
PLANNED_FN void store(T* target, bool live, Values... each) {
  constexpr int N = sizeof...(Values);
  const Held<T> values[] = {static_cast<Held<T>>(each)...};
  const auto pack = packed<T, N>(values);
  if constexpr (Streams && sizeof(pack) == 16) {
    __builtin_assume(__isGlobal(target));
    if (live) __stcs(reinterpret_cast<uint4*>(target), reinterpret_cast<const uint4&>(pack));
  } else {
    if (live) store_pack(target, pack);
  }
}

template <class T, class... Values>
PLANNED_FN void store_part(const Parted& result, int part, int offset, bool live,
                           Values... values) {
  if (!result.parts) return store(static_cast<T*>(result.data) + offset, live, values...);
  float* target = result.parts + part * result.numel + offset;
  (store(target++, live, values), ...);
}

// An atomic maximum: see planner/keys.py.
template <class T, class Key>
PLANNED_FN void raise_keys(T* keys, int offset, bool live, Key key) {
  Key* element = plus(reinterpret_cast<Key*>(keys), offset);
  __builtin_assume(__isGlobal(element));
  derived::raise_to(element, live ? key : 0, derived::load_if(live, element));
}

using Target = derived::AtomicTarget<float>;

// What a thread keeps of a Target. The rest stays in the kernel's argument.
class Adder {
 public:
  PLANNED_FN explicit Adder(const Target& given) : given_(given) {
    const Target own = given.for_this_thread();
    data_ = own.data, mode_ = own.mode;
  }

  // Where neighbouring lanes `MayCollide`, a contended target first adds theirs up.
  template <bool MayCollide, class... Values>
  PLANNED_FN void add(int offset, bool live, Values... values) const {
    constexpr int N = sizeof...(Values);
    const float4 v{values...};
    live &= ((values != 0) | ...);
    if (mode_ != derived::SumMode::plain || (MayCollide && given_.contended)) {
      if (live) add_each(given_, data_, mode_, MayCollide, offset, v, N);
      return;
    }
    if constexpr (N == 4) {
      add_four(data_ + offset, live, v);
    } else {
      (derived::atomic_add_if(live, data_ + offset++, values), ...);
    }
  }

 private:
  static PLANNED_FN void add_four(float* target, bool live, float4 v) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %5, 0; @p red.global.add.v4.f32 [%0], {%1, %2, %3, %4};}"
        :
        : "l"(target), "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w), "r"(int(live)));
#else
    for (const float term : {v.x, v.y, v.z, v.w}) derived::atomic_add_if(live, target++, term);
#endif
  }

  // One term that happens to be tiny makes any sum look long, and the side sums are slow. So the
  // lanes on one row of the result look together, and a quarter of their elements must agree.
  static PLANNED_FN bool is_long_row(const float* data, int offset, float4 v, int count) {
    const float terms[] = {v.x, v.y, v.z, v.w};
    const unsigned row = __match_any_sync(__activemask(), offset - threadIdx.x * count);
    float sums[4];
    OP_UNROLL
    for (int i = 0; i < 4; ++i) sums[i] = i < count ? __ldcg(data + offset + i) : 0;
    int margin = 0;
    OP_UNROLL
    for (int i = 0; i < 4; ++i) {
      const bool is_long = terms[i] != 0 && fabsf(sums[i]) > kLongSum * fabsf(terms[i]);
      margin += 4 * __popc(__ballot_sync(row, is_long)) - __popc(__ballot_sync(row, terms[i] != 0));
    }
    return margin >= 0;
  }

  static __device__ __noinline__ void add_each(const Target& given, float* data,
                                               derived::SumMode mode, bool may_collide, int offset,
                                               float4 v, int count) {
    if (count == 4 && mode >= derived::SumMode::find_scale)
      return given.add_four_fixed(offset, {v.x, v.y, v.z, v.w});
    if (mode == derived::SumMode::sampled && !may_collide && !is_long_row(data, offset, v, count))
      mode = derived::SumMode::plain;
    if (count == 4 && mode == derived::SumMode::plain) return add_four(data + offset, true, v);
    Target own = given;
    own.data = data, own.mode = mode, own.contended &= may_collide;
    OP_NO_UNROLL
    for (int i = 0; i < count; ++i, v = {v.y, v.z, v.w, 0}) own.add(offset + i, v.x);
  }

  const Target& given_;
  float* data_;
  derived::SumMode mode_;
};

}  // namespace opsmith::detail::planned
