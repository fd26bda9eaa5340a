#include "aten_arguments.h"

namespace OP_NAMESPACE {

// By default it returns its own input, which the binding must copy.
void forward(AtenForward& op) {
  if (op.mistake == -1) return;
  op.out = op.mistake == -2 ? op.x.t() : op.mistake == -3 ? op.x.to(at::kDouble)
                                                          : op.x;
}

}  // namespace OP_NAMESPACE
