// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

struct Spike {
  static OP_FN auto value(auto x) { return x >= 0; }
  static OP_FN auto derivative(auto x, auto) {
    auto soft = sigmoid(4 * x);
    return 4 * soft * (1 - soft);
  }
};

OP_FN void forward(auto& op) {
  auto h = op.v + (op.x - op.v) / op.tau;
  op.out = evaluate<Spike>(h - op.threshold);
  op.v = h * (1 - op.out);
}

}  // namespace OP_NAMESPACE
