#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index e, Index c) {
  op.total.padded(op.target(e), c) += op.x(e, c);
  if (c == 0) op.count.padded(op.target(e)) += 1;
}

OP_FN void finish(auto& op, Index row, Index c) {
  if (op.count(row) > 0) op.out += op.total(row, c) / op.count(row);
}

}  // namespace OP_NAMESPACE
