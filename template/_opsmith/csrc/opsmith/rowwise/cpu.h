// A rowwise op's CPU loops, over one strip. strips.h says what that is.
#pragma once

#include <algorithm>
#include <cstring>

#include "opsmith/rowwise/kernel.h"
#include "opsmith/rowwise/lane_sum.h"

namespace opsmith::detail::rowwise {

template <class Glue, Pass P, class F>
struct StripLoops {
  using K = Kernel<Glue, P, F>;
  using Term = typename K::Term;
  using Params = typename K::Params;
  using Rows = typename K::template Rows<kLanes>;

  static constexpr int kBlock = 32;  // steps whose terms are kept at once

  using Sums = LaneSum<Term>[K::kMostSums];
  using Block = Term[kBlock][kLanes];

  template <int N>
  struct alignas(64) Terms {
    Terms() {}  // which leaves them unset
    union {
      Block values[N > 0 ? N : 1];
    };
  };

  // A copy of the rows that no store can alias, so what follows from them is computed once. It is
  // made a vector at a time, since g++ would start a slow string instruction for the whole.
  union alignas(64) Known {
    Rows rows;

    template <int Width>
    OP_FN Known(const Strip& strip, Slot<Width>) {
      // Through memcpy, since g++ ignores may_alias on a type whose size depends on a template.
      typedef int Vector __attribute__((vector_size(4 * Width)));
      OP_UNROLL_WHOLE
      for (std::size_t at = 0; at < sizeof(Rows); at += sizeof(Vector)) {
        Vector piece;
        std::memcpy(&piece, static_cast<const char*>(strip.rows) + at, sizeof(piece));
        std::memcpy(reinterpret_cast<char*>(&rows) + at, &piece, sizeof(piece));
      }
    }
  };

  // A strip's pointers and numbers, in local copies that no store can alias.
  struct Local {
    char* arrays[K::kSlots + K::kSaved];
    Index step_bytes[K::kSlots];
    Index first, length;
    std::uint64_t present;
    int step_size, lane_size;  // in elements of the row
    int rest;                  // elements from `first` to the row's end, as far as they matter
    Params params;

    OP_FN explicit Local(const Strip& strip)
        : first(strip.first),
          length(strip.length),
          present(strip.present),
          step_size(strip.is_across ? 1 : kLanes),
          lane_size(!strip.is_across),
          rest(std::min<Index>(strip.length - strip.first, 1 << 30)),
          params(*static_cast<const Params*>(strip.params)) {
      static_for<K::kSlots + K::kSaved>([&](auto slot) { arrays[slot] = strip.arrays[slot]; });
      static_for<K::kSlots>([&](auto slot) { step_bytes[slot] = strip.step_bytes[slot]; });
    }

    template <int S>
    OP_FN auto& value(int step, int lane) const {
      const Index offset = K::template kIsElement<S> ? step * step_bytes[S] : 0;
      return reinterpret_cast<typename K::template LaneOf<S>*>(arrays[S] + offset)[lane];
    }

    OP_FN auto saved(int lane) const {
      return
          [this, lane](int i) -> F& { return reinterpret_cast<F*>(arrays[K::kSlots + i])[lane]; };
    }

    OP_FN bool exists(int step, int lane) const {
      return step * step_size + lane * lane_size < rest;
    }

    // With only its per_row cells set.
    OP_FN K row(int lane) const {
      K kernel{};
      kernel.present = present;
      kernel.length = length;
      static_for<K::kChecksElements ? K::kSlots : K::kReads>([&](auto slot) {
        if constexpr (K::template kIsPerRow<slot>)
          kernel.template at<slot>() = value<slot>(0, lane);
      });
      return kernel;
    }

    OP_FN K kernel(int step, int lane) const {
      K kernel = row(lane);
      const int offset = step * step_size + lane * lane_size;
      kernel.position = first + (offset < rest ? offset : rest - 1);
      static_for<K::kReads>([&](auto slot) {
        if constexpr (K::template kIsElement<slot>)
          kernel.template at<slot>() = value<slot>(step, lane);
      });
      return kernel;
    }

    template <bool PerRow>
    OP_FN void store(K& kernel, int step, int lane) const {
      static_for<K::kWrites>([&](auto result) {
        constexpr int slot = K::kReads + result;
        if constexpr (PerRow ? K::template kIsPerRow<slot> : K::template kIsElement<slot>)
          value<slot>(step, lane) = kernel.template at<slot>();
      });
    }
  };

  template <class Body>
  static void run(const Body& body) {
    run_lanes<K::kCommon>(body);
  }

  static Sums& sums_of(void* erased) { return *static_cast<Sums*>(erased); }
  static Rows& rows_of(const Strip& strip) { return *static_cast<Rows*>(strip.rows); }

  template <class Body>
  static void with_sweep(int sweep, const Body& body) {
    static_for<K::kSweeps>([&](auto known) {
      if (known == sweep) body(known);
    });
  }

  // A tie is found by equality, and glibc's vector functions round otherwise than its scalar ones.
  // So the terms that decide one come from the very loop that chose the peak.
  struct Deciders {
    using Chooser = StripLoops<Glue, P == Pass::backward ? Pass::forward : P, F>;
    static constexpr int kRounds = Chooser::K::kRounds;

    template <int Reduction>
    static constexpr bool kDecides =
        K::template kMayHaveAdjoint<Reduction> && (K::kPlan.kinds[Reduction] & kMax);

    // Terms are kept round by round.
    static constexpr int place(int round, int reduction) {
      int before = 0;
      for (int k = 0; k < K::kReductions; ++k)
        before += K::kPlan.round[k] < round || (K::kPlan.round[k] == round && k < reduction);
      return before;
    }

    Terms<K::kReductions> terms;

    OP_FN void find(const Strip& strip, int from, int to) {
      static_for<kRounds>([&](auto round) {
        constexpr int S = decltype(round)::value;
        bool decides = false;
        static_for<Chooser::K::template kSums<S>>([&](auto i) {
          decides |= kDecides<Chooser::K::template kReductionOf<S, decltype(i)::value>>;
        });
        if (decides) Chooser::template find_terms<S>(strip, from, to, terms.values + place(S, 0));
      });
    }

    OP_FN auto at(int step, int lane) const {
      return [=, this]<int Reduction>(Slot<Reduction>, F own) {
        constexpr int i = place(K::kPlan.round[Reduction], Reduction);
        if constexpr (kDecides<Reduction>) own = detach(terms.values[i][step][lane]).raw;
        return own;
      };
    }
  };

  static void start(const Strip& strip) {
    run([&](auto) {
      const Local local(strip);
      Rows& rows = rows_of(strip);
      OP_LANES
      for (int lane = 0; lane < kLanes; ++lane)
        local.row(lane).start(rows, lane, local.params, local.saved(lane));
    });
  }

  template <int S>
  __attribute__((noinline)) static void find_terms(const Strip& strip, int from, int to,
                                                   Block* terms) {
    Deciders deciders;
    if constexpr (S >= K::kRounds) deciders.find(strip, from, to);
    run([&, from, to, terms](auto width) {
      const Local local(strip);
      const Known known(strip, width);
      for_steps(width, from, to, [&](int step, int lane) {
        const auto take = [&](auto i, const Term& term) {
          const Term nothing = K::template reducer<S, i>(known.rows, lane).nothing();
          terms[i][step - from][lane] = choose(local.exists(step, lane), term, nothing);
        };
        local.kernel(step, lane)
            .template terms<S>(known.rows, lane, local.params, deciders.at(step - from, lane),
                               take);
      });
    });
  }

  // Calls body(i, its set of kinds as a Slot, each lane's kind) for each sum i of sweep S.
  template <int S, class Body>
  static void for_sums(const Strip& strip, const Body& body) {
    static_for<K::template kSums<S>>([&](auto i) {
      constexpr int k = S < K::kRounds ? K::template kReductionOf<S, i> : 0;
      body(i, Slot<(S < K::kRounds ? K::kPlan.kinds[k] : kSum)>{}, rows_of(strip).kinds[k]);
    });
  }

  static void add(int sweep, const Strip& strip, void* sums, bool is_first) {
    with_sweep(sweep, [&]<int S>(Slot<S>) {
      Terms<K::template kSums<S>> terms;
      int from = 0;
      do {
        const int steps = std::min(kBlock, strip.steps - from);
        find_terms<S>(strip, from, from + steps, terms.values);
        for_sums<S>(strip, [&](int i, auto set, const std::int32_t* kinds) {
          sums_of(sums)[i].template add<set>(kinds, terms.values[i], steps, is_first && from == 0);
        });
      } while ((from += kBlock) < strip.steps);
    });
  }

  static void join(int sweep, const Strip& strip, void* sums, void* more) {
    with_sweep(sweep, [&]<int S>(Slot<S>) {
      for_sums<S>(strip, [&](int i, auto set, const std::int32_t* kinds) {
        sums_of(sums)[i].template join<set>(kinds, sums_of(more)[i]);
      });
    });
  }

  // Runs step(lane) on each lane, and returns the message of one that fails.
  template <class Step>
  OP_COLD static const char* find_failure(const Step& step) {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (const Failure failure = step(lane); failure.has_failed) return failure.message;
    }
    return nullptr;
  }

  static OP_FN Failure end_lane(const Local& local, Rows& rows, const Sums& sums, int lane) {
    K kernel = local.row(lane);
    const Failure failure = kernel.end_sums(
        rows, lane, local.params, [&](int i) { return sums[i][lane]; }, local.saved(lane));
    local.template store<true>(kernel, 0, lane);
    return failure;
  }

  static const char* end(int sweep, const Strip& strip, void* erased) {
    Sums& sums = sums_of(erased);
    Rows& rows = rows_of(strip);
    with_sweep(strip.is_across ? -1 : sweep, [&]<int S>(Slot<S>) {
      for_sums<S>(strip, [&](int i, auto set, const std::int32_t* kinds) {
        sums[i].template join_lanes<set>(kinds[0]);
      });
    });
    std::int32_t has_failed = 0;
    run([&](auto) {
      const Local local(strip);
      with_sweep(sweep, [&]<int S>(Slot<S>) {
        if constexpr (S < K::kRounds) {
          OP_LANES
          for (int lane = 0; lane < kLanes; ++lane)
            local.row(lane).template end_round<S>(rows, lane, local.params,
                                                  [&](int i) { return sums[i][lane]; });
        }
      });
      if (sweep + 1 < K::kSweeps) return;
      std::int32_t any = 0;
      OP_LANES
      for (int lane = 0; lane < kLanes; ++lane) any |= end_lane(local, rows, sums, lane).has_failed;
      has_failed = any;
    });
    if constexpr (P == Pass::forward) {
      if (has_failed)
        return find_failure([&](int lane) { return end_lane(Local(strip), rows, sums, lane); });
    }
    return nullptr;
  }

  static const char* write(const Strip& strip) {
    Deciders deciders;
    std::int32_t has_failed = 0;
    const int block = K::kGradients ? kBlock : strip.steps;
    for (int from = 0; from < strip.steps; from += block) {
      const int to = std::min(from + block, strip.steps);
      deciders.find(strip, from, to);
      run([&, from, to](auto width) {
        const Local local(strip);
        const Known known(strip, width);
        std::int32_t failures[kLanes] = {};
        for_steps(width, from, to, [&](int step, int lane) {
          K kernel = local.kernel(step, lane);
          failures[lane] |=
              kernel.write(known.rows, lane, local.params, deciders.at(step - from, lane))
                  .has_failed;
          local.template store<false>(kernel, step, lane);
        });
        for (int lane = 0; K::kChecksElements && lane < kLanes; ++lane)
          has_failed |= failures[lane];
      });
    }
    if constexpr (K::kChecksElements) {
      const Local local(strip);
      for (int step = 0; has_failed && step < strip.steps; ++step) {
        const auto again = [&](int lane) {
          return local.kernel(step, lane)
              .write(rows_of(strip), lane, local.params, deciders.at(0, 0));
        };
        if (const char* message = find_failure(again)) return message;
      }
    }
    return nullptr;
  }

  static constexpr Loops kLoops{K::kSweeps,    K::kHasLastSweep,
                                K::kSavedSlot, K::kSaved,
                                sizeof(Rows),  sizeof(Sums),
                                start,         add,
                                join,          end,
                                write};
};

template <class Glue>
void launch_cpu(const Launch& launch, const typename Glue::Params& params) {
  with_pass<Glue>(launch, [&]<class Known, class F>(Known, F) {
    run_strips(Problem(launch, Glue::kOp), StripLoops<Glue, Known::value, F>::kLoops, &params,
               launch.host);
  });
}

}  // namespace opsmith::detail::rowwise
