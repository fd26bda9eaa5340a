// The loop of op.sum_over(), where GPU threads share it.
//
// With a stride of 4, thread 1 runs the indices 1, 5, 9 and so on, in chunks of kTurns unrolled
// turns. What the chunks leave over runs one index at a time.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "opsmith/derived/sums.h"

namespace opsmith::detail::derived {

// The indices whose terms a thread adds: `first`, `first + stride` and so on.
struct Share {
  int first = 0;  // a thread has none if this is not below `stride`
  int stride = 1;
  int lanes = 1;  // how many neighbouring lanes work on the same element
};

// The compiler knows the state at each place where it is read, so it costs nothing.
template <bool Chunked, bool Gradients>
class SumLoop {
 public:
  const Share share;

  OP_FN explicit SumLoop(Share share) : share(share) {}

  // Calls body(i) for this thread's share of 0 up to `count`, and begin_chunk() before each chunk.
  OP_FN void run(Index count, const auto& body, const auto& begin_chunk) {
    if (share.first >= share.stride) return;
    running_ = true;
    int i = share.first;
    while (i + (kTurns - 1) * share.stride < count) {
      chunk_ = i;
      begin_chunk();
      static_for<kTurns>([&](auto turn) {
        turn_ = turn;
        body(turn_index());
      });
      turn_ = -1;
      i += kTurns * share.stride;
      if (Gradients) break;  // each chunk has a thread of its own
    }
    OP_NO_UNROLL
    for (; i < count; i += share.stride) body(Index{i});
    running_ = false;
  }

  // Every share runs the code around the loop too, but only the first adds its terms.
  OP_FN bool adds_terms() const { return !Chunked || running_ || share.first == 0; }
  // The turn in progress, or -1 outside a chunk.
  OP_FN int turn() const { return turn_; }

  // The turn in progress if dimension Dim is indexed by it, or else -1.
  template <int Dim, class... I>
  OP_FN int turn_at([[maybe_unused]] I... index) const {
    if constexpr (Chunked && Dim >= 0) {
      return turn_ >= 0 && std::get<Dim>(std::array{index...}) == turn_index() ? turn_ : -1;
    } else {
      return -1;
    }
  }

  // Calls body(index...) with the turn's index as of turn 0, or with 0 in its place.
  template <int Dim, bool Zero, class Body, class... I>
  OP_FN auto without_turn(const Body& body, I... index) const {
    if constexpr (Chunked && Dim >= 0) {
      std::array at{index...};
      if (turn_at<Dim>(index...) >= 0) at[Dim] = Zero ? 0 : chunk_;
      return std::apply(body, at);
    } else {
      return body(index...);
    }
  }

 private:
  bool running_ = false;
  int turn_ = -1;
  int chunk_ = 0;  // the index of its turn 0

  OP_FN Index turn_index() const { return Index{chunk_} + Index{turn_} * share.stride; }
};

}  // namespace opsmith::detail::derived
