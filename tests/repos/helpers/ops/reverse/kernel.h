#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void copy_element(const auto& op, Index i) { op.out(i) = op.x0(op.N - 1 - i); }

}  // namespace OP_NAMESPACE
