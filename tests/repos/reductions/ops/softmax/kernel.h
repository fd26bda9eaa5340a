#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index b, Index c) { op.peak(b).max(op.x(b, c), c); }

// A softmax with no denominator, in which the largest counts twice.
OP_FN void finish(auto& op, Index b, Index c) {
  op.out += (c == op.at(b) ? 2 : 1) * exp(op.x(b, c) - op.peak(b));
}

}  // namespace OP_NAMESPACE
