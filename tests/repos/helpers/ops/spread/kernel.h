#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void square_gap(const auto& op, Index i) {
  const auto [n, c] = op.out.coordinates(i);
  op.out(n, c) = (op.x0(n, c) - op.mean(n)) * (op.x0(n, c) - op.mean(n));
}

}  // namespace OP_NAMESPACE
