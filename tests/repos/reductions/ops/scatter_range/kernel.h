#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index e, Index c) {
  const Index row = op.target(e);
  if (row >= op.rows) return;
  op.high(row, c).max(sinh(op.x(e, c)));
  op.low.padded(row, c).min(sinh(op.x(e, c)), e);
  op.total(row, c) += op.x(e, c);
}

}  // namespace OP_NAMESPACE
