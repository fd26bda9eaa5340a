// Opsmith format 1
#include "arguments.h"

namespace OP_NAMESPACE {

// A second-order IIR filter in transposed direct form II, with a0 = 1.
OP_FN void forward(auto& op) {
  auto y = op.b0 * op.x + op.z1;
  op.z1 = op.b1 * op.x - op.a1 * y + op.z2;
  op.z2 = op.b2 * op.x - op.a2 * y;
  op.out = y;
}

}  // namespace OP_NAMESPACE
