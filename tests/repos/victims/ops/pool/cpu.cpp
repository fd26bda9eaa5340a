#include "kernel.h"
#include "opsmith/custom/cpu.h"

namespace OP_NAMESPACE {

template <class T>
void forward(const Forward<T>& op) {
  parallel_for(op.out.numel(), [&](Index i) { compute_out(op, i); });
  parallel_for(op.N * op.C, [&](Index plane) { op.total.data[plane] = partial_total(op, plane, 0, 1); });
}

template <class T>
void backward(const Backward<T>& op) {
  parallel_for(op.x.numel(), [&](Index i) { compute_grad(op, i); });
}

}  // namespace OP_NAMESPACE
