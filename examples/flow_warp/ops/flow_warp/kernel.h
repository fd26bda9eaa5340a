#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// Indices are in PyTorch's order. NHWC puts c along neighbouring threads, and along memory.
OP_FN void forward(auto& op, Index n, Index c, Index y, Index x) {
  op.out += op.image.sample(n, c, y + op.flow(n, 1, y, x), x + op.flow(n, 0, y, x));
}

}  // namespace OP_NAMESPACE
