// How CPU threads share the work of a planned kernel.
//
// Each tile of a result is an *element* of the work. Where elements are few, as a filter's weights
// are, each one's sum is cut into *parts*. A task is one part of one element.
#pragma once

#include "opsmith/core/threads.h"
#include "opsmith/derived/planned/memory.h"
#include "opsmith/derived/planned/sums.h"

namespace opsmith::detail::planned {

struct Range {
  int begin, end;
};

// Walks a range of flat numbers as runs of [begin, end) within rows of one length.
class Rows {
 public:
  int row, begin, end;

  OP_FN Rows(Range range, int length)
      : row(range.begin / length - 1),
        begin(range.begin % length),
        end(0),
        length_(length),
        left_(range.end - range.begin) {}

  OP_FN bool next() {
    begin = end ? 0 : begin;
    end = begin + std::min(left_, length_ - begin);
    ++row;
    return std::exchange(left_, left_ - (end - begin)) > 0;
  }

 private:
  int length_, left_;
};

struct Work {
  int elements;
  int turns;  // of the loop that the parts share
  int parts = 1;
  bool fits;

  OP_FN Range share(int part) const {
    return {int(Index{turns} * part / parts), int(Index{turns} * (part + 1) / parts)};
  }
};

// Where memory runs along the elements, short parts also keep their rows in the cache while each
// element takes its turn. `numel` is that of the results that every part has a copy of.
inline Work share_work(Extents outer, Extents split, int along_sum, bool has_one_part,
                       Index numel) {
  constexpr Index kLeastTurns = 64, kEnoughTasks = 64, kMostFloats = 1 << 18;
  Work work{.elements = count_of(outer), .turns = count_of(split)};
  if (work.elements > 0 && !has_one_part) {
    const Index wanted = along_sum || !numel ? kEnoughTasks / work.elements : kMostFloats / numel;
    work.parts = std::max<Index>(std::min(wanted, work.turns / kLeastTurns), 1);
  }
  work.fits = count_of({work.elements, work.parts}) > 0 && work.turns > 0;
#if defined(__x86_64__)
  work.fits &= __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
  return work;
}

PLANNED_FN float across_lanes(Floats sums) {
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

template <class I>
PLANNED_FN Extreme<float, I> across_lanes(const Extreme<Floats, I>& each) {
  Extreme<float, I> found{};
  for (int i = 0; i < kLanes; ++i)
    found = found + Extreme<float, I>{each.key[i], each.position[i], each.ties[i]};
  return found;
}

// A kernel returns false if an index was out of range. The general kernel then says which.
template <class Arguments>
using Entry = bool (*)(Arguments, Range, const Target*);

inline Parted parted(Call& call, const Operand& result, const Work& work) {
  return call.parted(result, work.parts);
}

// A kernel is given the targets of its thread, and its arguments say which is which.
using TargetArgument = int;
inline int target(const Call& call, const Operand& result) { return call.position_of(result); }

struct Job {
  Work work;
  std::function<bool(Range, const Target*)> kernel;

  Index tasks() const { return Index{work.elements} * work.parts; }
};

bool run(Call& call, Job job);

template <class Arguments>
bool run(Call& call, Entry<Arguments> kernel, const Arguments& arguments) {
  const auto bound = [=](Range tasks, const Target* targets) {
    return kernel(arguments, tasks, targets);
  };
  return run(call, {arguments.work, bound});
}

// Runs `stage`, whose kernels add to these results.
bool with_atomic_sums(Call& call, std::initializer_list<Scattered> results,
                      const std::function<bool()>& stage);

}  // namespace opsmith::detail::planned
