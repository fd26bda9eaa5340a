#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op) {
  auto a = op.radius * cos(op.angle), b = op.radius * sin(op.angle);
  auto re = a * op.re - b * op.im + op.x;
  op.im = b * op.re + a * op.im;
  op.out = op.re = re;
}

}  // namespace OP_NAMESPACE
