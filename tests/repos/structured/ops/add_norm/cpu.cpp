#include "kernel.h"
#include "opsmith/custom/cpu.h"

namespace OP_NAMESPACE {

template <class T>
void forward(const Forward<T>& op) {
  parallel_for(op.batch, [&](Index row) { forward_row(op, row); });
}

template <class T>
void backward(const Backward<T>& op) {
  parallel_for(op.batch, [&](Index row) { backward_row(op, row); });
  if (op.grad_weight) parallel_for(op.C, [&](Index c) { backward_column(op, c); });
}

}  // namespace OP_NAMESPACE
