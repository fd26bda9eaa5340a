// How planned CPU kernels load, store and add. Lanes that a mask leaves out touch no memory.
#pragma once

#include "opsmith/derived/access.h"
#include "opsmith/derived/planned/lanes.h"
#include "opsmith/derived/thread_sums.h"

namespace opsmith::detail::planned {

constexpr int kPrefetchBytes = 2048;

// What a stored T is computed as.
template <class T>
using Held = std::conditional_t<std::is_integral_v<T>, T, float>;

template <class T>
PLANNED_FN T* plus(T* pointer, int offset) {
  return pointer + offset;
}

template <class T>
PLANNED_FN Held<T> load(const T* source, bool live = true) {
  return live ? static_cast<Held<T>>(*source) : Held<T>{};
}

template <class T>
PLANNED_FN Lanes<Held<T>> load_all(const T* source) {
  Lanes<Held<T>> values;
  if constexpr (sizeof(T) >= 4) {
    std::memcpy(&values, source, sizeof(values));
  } else if constexpr (std::is_same_v<T, bool>) {
    Lanes<std::uint8_t> bytes;
    std::memcpy(&bytes, source, sizeof(bytes));
    values = as<int>(bytes) != 0;
#if defined(__x86_64__)
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i*)source));
    values = Floats(Ints(words) << 16);
  } else if constexpr (std::is_same_v<T, Half>) {
    values = _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)source));
#endif
  } else {
    for (int i = 0; i < kLanes; ++i) values[i] = source[i];
  }
  return values;
}

// Out of line, since most vectors are whole and dense.
template <class T>
OPSMITH_LANES_TARGET __attribute__((noinline)) void gather(Lanes<Held<T>>& values, const T* source,
                                                           Ints offsets, Mask live) {
  T elements[kLanes] = {};
  for (int bits = bits_of(live); bits; bits &= bits - 1)
    elements[__builtin_ctz(bits)] = source[offsets[__builtin_ctz(bits)]];
  values = load_all(elements);
}

template <class T>
PLANNED_FN Lanes<Held<T>> load_lanes(const T* source, Mask live) {
  // The CPU's own prefetcher does not follow a tile that reads several short rows in turn.
  __builtin_prefetch(plus(source, kPrefetchBytes / sizeof(T)));
#if defined(__x86_64__)
  if constexpr (std::is_same_v<T, float>) return _mm256_maskload_ps(source, __m256i(live));
#endif
  if (__builtin_expect(all(live), true)) return load_all(source);
  Lanes<Held<T>> values{};
  if (any(live)) gather(values, source, kLaneNumbers, live);
  return values;
}

PLANNED_FN bool are_adjacent(Ints offsets) { return all(offsets == offsets[0] + kLaneNumbers); }

template <class T>
PLANNED_FN Lanes<Held<T>> load_lanes(const T* source, Ints offsets, Mask live) {
  if (are_adjacent(offsets)) return load_lanes(source + offsets[0], live);
#if defined(__x86_64__)
  if constexpr (std::is_same_v<T, float>)
    return _mm256_mask_i32gather_ps(Floats{}, source, __m256i(offsets), Floats(live), sizeof(T));
#endif
  Lanes<Held<T>> values;
  gather(values, source, offsets, live);
  return values;
}

// Where lanes lie from a start that moves: 0, 2, 4, 6 and so on for a stride of 2.
struct Pattern {
  Ints offsets, from_first;
  bool is_near;

  PLANNED_FN Pattern(Ints offsets)
      : offsets(offsets),
        from_first(offsets - offsets[0]),
        is_near(all((from_first >= 0) & (from_first < 2 * kLanes))) {}
};

// Lanes that lie near each other are picked from two whole vectors, if the tensor reaches so far.
template <class T>
PLANNED_FN Floats load_lanes(const T* data, Index extent, int start, const Pattern& pattern,
                             Mask live) {
  const Index first = start + pattern.offsets[0];
  if (!pattern.is_near) return load_lanes(data, start + pattern.offsets, live);
  if (__builtin_expect(first < 0 || first + 2 * kLanes > extent, false)) {
    Floats values;
    gather(values, data, start + pattern.offsets, live);
    return values;
  }
  const Ints at = pattern.from_first;
  const Floats low = picked(load_all(data + first), at);
  const Floats high = picked(load_all(data + first + kLanes), at);
  return Floats(Ints(select(at < kLanes, low, high)) & live);
}

template <class T>
PLANNED_FN void store(T* target, bool live, Held<T> value) {
  if (live) *target = static_cast<T>(value);
}

template <class T>
PLANNED_FN void store_all(T* target, Lanes<Held<T>> values) {
  if constexpr (sizeof(T) >= 4) {
    std::memcpy(target, &values, sizeof(values));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = Lanes<std::uint32_t>(values);
    const Ints nearest = Ints((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    const auto halves = as<std::uint16_t>(select(values != values, lanes(0x7fc0), nearest));
    std::memcpy(static_cast<void*>(target), &halves, sizeof(halves));
  } else {
#if defined(__x86_64__)
    _mm_storeu_si128((__m128i*)target, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
#else
    for (int i = 0; i < kLanes; ++i) target[i] = values[i];
#endif
  }
}

template <class T>
OPSMITH_LANES_TARGET __attribute__((noinline)) void scatter(T* target, Ints offsets, Mask live,
                                                            const Lanes<Held<T>>& values) {
  T elements[kLanes];
  store_all(elements, values);
  for (int bits = bits_of(live); bits; bits &= bits - 1)
    target[offsets[__builtin_ctz(bits)]] = elements[__builtin_ctz(bits)];
}

template <class T>
PLANNED_FN void store(T* target, Mask live, Lanes<Held<T>> values) {
  if (__builtin_expect(all(live), true)) return store_all(target, values);
  scatter(target, kLaneNumbers, live, Lanes<Held<T>>(values));
}

template <class T>
PLANNED_FN void store(T* target, Ints offsets, Mask live, Lanes<Held<T>> values) {
  if (are_adjacent(offsets) && all(live)) return store_all(target + offsets[0], values);
  scatter(target, offsets, live, Lanes<Held<T>>(values));
}

template <class T, class Offset, class Condition, class Value>
PLANNED_FN void store_part(const Parted& result, int part, Offset offset, Condition live,
                           Value value) {
  if constexpr (Builtin<Offset>) {
    if (result.parts) return store(result.parts + part * result.numel + offset, live, value);
    store(static_cast<T*>(result.data) + offset, live, value);
  } else {
    if (result.parts) return store(result.parts + part * result.numel, offset, live, value);
    store(static_cast<T*>(result.data), offset, live, value);
  }
}

// An atomic maximum: see planner/keys.py.
template <class T, Builtin Key>
PLANNED_FN void raise_keys(T* keys, int offset, bool live, Key key) {
  if (live) derived::raise_to(reinterpret_cast<Key*>(keys + offset), key, Key(keys[offset]));
}

template <class T, Vector Keys>
PLANNED_FN void raise_keys(T* keys, Ints offsets, Mask live, Keys own) {
  const Keys seen = Keys(load_lanes(const_cast<const T*>(keys), offsets, live));
  for (int bits = bits_of(live & truth(own > seen)); bits; bits &= bits - 1) {
    const int i = __builtin_ctz(bits);
    derived::raise_to(reinterpret_cast<LaneOf<Keys>*>(keys + offsets[i]), own[i], seen[i]);
  }
}

using Target = derived::ThreadTarget<float>;

class Adder {
 public:
  PLANNED_FN explicit Adder(const Target& target) : target_(target) {}

  template <bool>
  PLANNED_FN void add(int offset, bool live, float value) const {
    if (live) target_.add(offset, value);
  }

  template <bool>
  PLANNED_FN void add(Ints offsets, Mask live, Floats values) const {
    if (!(target_.is_plain() && are_adjacent(offsets) && all(live)))
      return add_each(target_, offsets, live, values);
    float* first = target_.data + offsets[0];
    store_all(first, load_all(first) + values);
  }

 private:
  static OPSMITH_LANES_TARGET __attribute__((noinline)) void add_each(const Target& target,
                                                                      Ints offsets, Mask live,
                                                                      Floats values) {
    for (int bits = bits_of(live); bits; bits &= bits - 1)
      target.add(offsets[__builtin_ctz(bits)], values[__builtin_ctz(bits)]);
  }

  const Target target_;
};

}  // namespace opsmith::detail::planned
