#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index c, Index y, Index x) {
  op.out += op.image.sample(n, c, y + op.flow(n, 1, y, x), x + op.flow(n, 0, y, x));
}

}  // namespace OP_NAMESPACE
