// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  // A print() hides the branch below from the build.
  if (op.mistake == -5 && op.x > 0) print(op.x);
  op.out = op.sum(op.x);
  if (op.mistake == -1) op.out += op.x;
  if (op.mistake == -2) op.out += op.x > 0 ? op.sum(op.x) : op.sum(-op.x);
  if (op.mistake == -3) op.require(op.x < 0, "x should be negative");
  for (Index i = 0; op.mistake == -4 && i < op.length; ++i) op.out += op.sum(op.x);
}

}  // namespace OP_NAMESPACE
