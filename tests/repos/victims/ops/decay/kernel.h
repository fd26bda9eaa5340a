#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) { op.out = exp(-op.x); }

}  // namespace OP_NAMESPACE
