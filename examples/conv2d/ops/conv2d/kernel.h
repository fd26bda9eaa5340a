#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

OP_FN void forward(auto& op, Index n, Index k, Index p, Index q) {
  const Index channels = op.weight.size(1);
  const Index first = k / (op.K / op.groups) * channels;  // of this output's group
  for (Index r = 0; r < op.R; ++r) {
    for (Index s = 0; s < op.S; ++s) {
      const Index y = p * op.stride[0] + r * op.dilation[0] - op.padding[0];
      const Index x = q * op.stride[1] + s * op.dilation[1] - op.padding[1];
      for (Index c = 0; c < channels; ++c) {
        op.out += op.input.padded(n, first + c, y, x) * op.weight(k, c, r, s);
      }
    }
  }
  if (op.bias) op.out += op.bias(k);
}

}  // namespace OP_NAMESPACE
