#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void set(auto op, auto value) { op.out = value; }

OP_FN void forward(auto op) {
  const auto y = op.x * op.gain * op.pair[op.at] + (op.more.size() > 0 ? op.more[op.at] : 0);
  if (op.verbose) {
    print("y is", y, "at", op.at);
    printf("printf gives %.2f\n", y);
  }
  set(op, y);
}

}  // namespace OP_NAMESPACE
