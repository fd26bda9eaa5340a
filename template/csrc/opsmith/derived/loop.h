// The loop of op.sum_over(). Where a GPU kernel is tuned, it runs in chunks of kTurns unrolled
// turns, which threads share. A chunk's turns lie far apart, so that neighbouring chunks are
// neighbours in memory. What the chunks leave over runs one index at a time.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "opsmith/derived/sums.h"

namespace opsmith::detail::derived {

// The chunks that a thread runs. Neighbouring lanes run the others.
struct Share {
  int chunks = 0;  // whole ones, which is also how far apart a chunk's turns lie
  int first = 0;
  int lanes = 1;
};

// The compiler knows the state at each place where it is read, so it costs nothing.
template <bool Chunked, bool Gradients>
class SumLoop {
 public:
  const Share share;

  OP_FN explicit SumLoop(Share share) : share(share) {}

  // Calls body(i) for this thread's share of 0 up to `count`. In a pass that finds gradients, each
  // chunk starts with a turn that adds nothing, after which scouted() is called. Only that turn's
  // addresses survive compilation.
  OP_FN void run(Index count, const auto& body, const auto& scouted) {
    if (!Chunked || running_) {
      // The GPU repeats turns, so the CPU does too: a body that cannot bear it fails the tests
      // here.
      const bool scouting = scouting_;
      for (Index i = !kGpu && count > 0 ? -1 : 0; i < count; ++i) {
        const bool repeated = !kGpu && i < 0;
        scouting_ = scouting || repeated;
        body(repeated ? 0 : i);
      }
      scouting_ = scouting;
    } else if constexpr (Chunked) {
      running_ = true;
      const int spacing = std::max(share.chunks, 1);
      for (chunk_ = share.first; chunk_ < spacing; chunk_ += share.lanes) {
        if (share.chunks > 0) run_chunk(body, scouted);
        OP_NO_UNROLL
        for (int i = kTurns * share.chunks + chunk_; i < count; i += spacing) body(Index{i});
        if (Gradients) break;  // each chunk has a thread of its own
      }
      running_ = false;
    }
  }

  // Every share runs the code around the loop too, but only the first adds its terms.
  OP_FN bool adds_terms() const { return !scouting_ && (!Chunked || running_ || share.first == 0); }
  OP_FN bool is_scouting() const { return scouting_; }

  // The turn in progress if dimension Dim is indexed by it, or else -1.
  template <int Dim>
  OP_FN int turn_at([[maybe_unused]] auto... index) const {
    if constexpr (Chunked && Dim >= 0) {
      return turn_ >= 0 && std::get<Dim>(std::array{index...}) == turn_index() ? turn_ : -1;
    } else {
      return -1;
    }
  }

  // Calls body(index...) with the turn's index as of turn 0, or with 0 in its place.
  template <int Dim, bool Zero>
  OP_FN auto without_turn(const auto& body, auto... index) const {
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
  bool scouting_ = false;
  int turn_ = -1;
  int chunk_ = 0;

  OP_FN Index turn_index() const { return Index{chunk_} + Index{turn_} * share.chunks; }

  OP_FN void run_chunk(const auto& body, [[maybe_unused]] const auto& scouted) {
    if constexpr (Gradients) {
      turn_ = 0;
      scouting_ = true;
      body(turn_index());
      scouting_ = false;
      scouted();
    }
    static_for<kTurns>([&](auto turn) {
      turn_ = turn;
      body(turn_index());
    });
    turn_ = -1;
  }
};

}  // namespace opsmith::detail::derived
