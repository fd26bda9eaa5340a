// Opsmith format 1
#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) { op.out = op.h = op.a * op.h + op.b; }

}  // namespace OP_NAMESPACE
