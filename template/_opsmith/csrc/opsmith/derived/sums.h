// Where a term is added. Atomics are what a gather's backward costs, so a GPU thread holds sums
// back in registers. It compares addresses to do so: a wrong guess is slower, but never wrong.
#pragma once

#include "opsmith/derived/access.h"

namespace opsmith::detail::derived {

// How many turns of sum_over()'s loop are unrolled into one chunk.
constexpr int kTurns = 16;
constexpr int kNowhere = INT32_MIN;

// A tensor that terms are added to.
template <class F>
struct Sums {
  F* data;
  int crowd;  // see add_if()
  int step;   // from one turn's element to the next
  LongSums<F> long_sums;
};

// The sums for the last two elements that a thread added to.
template <class F>
struct Recent {
  int newer = kNowhere, older = kNowhere;
  F newer_sum = 0, older_sum = 0;
  int held = 0;  // adds since the last shift

  OP_FN void add(const Sums<F>& sums, int offset, F value) {
    // A loop of the user's may keep to the same two elements for very long.
    if ((offset != newer && offset != older) || ++held > kLongSum) shift(sums, offset);
    newer_sum += offset == newer ? value : 0;
    older_sum += offset == newer ? 0 : value;
  }

  OP_FN void flush(const Sums<F>& sums) {
    shift(sums, kNowhere);
    shift(sums, kNowhere);
  }

 private:
  OP_FN void shift(const Sums<F>& sums, int offset) {
    add_if(older_sum != 0, sums.data + older, older_sum, sums.crowd, sums.long_sums);
    *this = {offset, newer, 0, newer_sum};
  }
};

// The sums for one element in each turn of a chunk.
template <class F>
struct Chunk {
  int first = kNowhere;  // the offset for turn 0
  bool used = false;     // otherwise the values are zero, and the offset may be anything
  bool placed = false;   // the first term of turn 0 decides whose sums these are
  F values[kTurns] = {};

  // Returns false for a term that goes elsewhere.
  OP_FN bool add(const Sums<F>& sums, bool live, int offset, int turn, F value) {
    if (turn == 0 && !placed) {
      if (offset != first) flush(sums);
      first = offset;
      placed = true;
    }
    if (offset != first) return false;
    const F sum = values[turn] + value;
    values[turn] = live ? sum : values[turn];
    used = used || live;
    return true;
  }

  OP_FN void flush(const Sums<F>& sums) {
    if (!used) return;
    used = false;
    OP_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      add_if(true, sums.data + first + Index{turn} * sums.step, values[turn], 0, sums.long_sums);
      values[turn] = 0;
    }
  }
};

// One element, added to at once.
template <class F>
struct DirectSink {
  F* address;
  int crowd;
  LongSums<F> long_sums;

  OP_FN void add(bool live, F value) const {
    add_if(live & (!kGpu || value != 0), address, value, crowd, long_sums);
  }
};

// One element, by way of whichever registers its tensor has. The compiler knows which are null.
template <class F>
struct HoldingSink {
  Sums<F> sums;
  int offset;
  int turn;
  Chunk<F>* chunk;
  Recent<F>* recent;

  OP_FN void add(bool live, F value) const {
    if (chunk && !sums.crowd && chunk->add(sums, live, offset, turn, value)) return;
    if (recent && sums.crowd) return recent->add(sums, offset, live ? value : 0);
    DirectSink<F>{sums.data + (offset + turn * sums.step), sums.crowd, sums.long_sums}.add(live,
                                                                                           value);
  }
};

}  // namespace opsmith::detail::derived
