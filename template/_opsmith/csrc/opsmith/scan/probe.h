// Asks the C++ compiler what it can prove about a scan's step: see core/probe.h.
#pragma once

#include "opsmith/core/probe.h"
#include "opsmith/scan/kernel.h"

namespace opsmith::detail::scan {

// A number that shows whether it is affine in the states. Its `value` comes from a source,
// "curved", if it depends on them. Its `line` is the same number, computed from stand-ins for the
// states for as long as the operations are affine. Any other operation, and any comparison, takes
// the value. So the step is affine if the lines of the new states do not need that source.
//
//   h = a * h + b      the line is a * stand_in + b
//   h = tanh(h) + b    the line is tanh(source) + b
//   if (h > 0) h = 0   the line is chosen by source > 0
struct Traced {
  using Raw = float;
  static constexpr int kOrder = 1;
  static constexpr bool kAppliesRules = true;

  Plain<float> value, line;
  bool depends = false;

  Traced() = default;
  template <Constant T>
  OP_FN Traced(T constant) : value(constant), line(constant) {}

  template <Builtin T>
  OP_FN explicit operator T() const {
    return static_cast<T>(value);
  }

  template <class Rule, class... Args>
  static OP_FN Traced apply(const Args&... args) {
    Traced result = evaluate<Rule>(Traced(args).value...);
    result.depends = (Traced(args).depends | ...);
    if (is_affine(Rule{}, Traced(args).depends...))
      result.line = evaluate<Rule>(Traced(args).line...);
    return result;
  }

 private:
  // Whether a function is affine in those of its arguments that depend on the states.
  template <class Rule, class... Bools>
  static OP_FN bool is_affine(Rule, Bools...) {
    namespace rules = autodiff::internal::rules;
    return std::is_same_v<Rule, rules::negate_rule> || std::is_same_v<Rule, rules::add_rule> ||
           std::is_same_v<Rule, rules::subtract_rule> ||
           std::is_same_v<Rule, autodiff::rules::where_rule>;
  }
  static OP_FN bool is_affine(autodiff::internal::rules::multiply_rule, bool a, bool b) {
    return !(a & b);
  }
  static OP_FN bool is_affine(autodiff::internal::rules::divide_rule, bool, bool b) { return !b; }
  static OP_FN bool is_affine(autodiff::rules::lerp_rule, bool a, bool b, bool weight) {
    return !((a | b) & weight);
  }
};

OP_FN Traced choose(bool condition, const Traced& a, const Traced& b) {
  return evaluate<autodiff::rules::where_rule>(condition, a, b);
}

template <class Glue>
struct Probe {
  using K = Kernel<Glue, Pass::forward, float>;

  // Values that the compiler cannot know.
  struct Given {
    Entries<K> entries;
    float stand_ins[K::kStates];
    typename Glue::Params params;
  };

  OPSMITH_QUESTION void ask(const Given& given) {
    Given own = given;
    // All components take the same steps, so the first stands for them.
    Run<K, Carry::values, Part::none, Traced> run(own.entries, 0);
    static_for<K::kStates>([&](auto i) {
      OPSMITH_SOURCE(run.states[i].value.raw, "curved", i, 0);
      run.states[i].line = own.stand_ins[i];
      run.states[i].depends = true;
    });
    static_for<K::kSums>([&](auto k) {
      OPSMITH_SOURCE(run.trace.results[k].value.raw, "mixes", k, 0);
      run.trace.results[k].line = run.trace.results[k].value;
    });
    run.step(own.params);
    static_for<K::kStates>([&](auto i) { keep(run.states[i].line.raw); });
    OPSMITH_MARK(run.trace.count <= kMostSums, "fits", 0, 0);
    static_for<kMostSums>([&](auto k) { OPSMITH_MARK(run.trace.count > k, "sum", k, 0); });
  }
};

}  // namespace opsmith::detail::scan
