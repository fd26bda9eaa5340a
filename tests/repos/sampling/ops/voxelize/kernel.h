#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index p, Index c) {
  op.out.splat(op.points(p, 0), border(op.points(p, 1)), op.points(p, 2), c) += op.features(p, c);
}

}  // namespace OP_NAMESPACE
