// Opsmith format 1
#include "kernel.h"
#include "opsmith/custom/cpu.h"

namespace OP_NAMESPACE {

template <class T>
void forward(const Forward<T>& op) {
  parallel_for(op.N, [&](Index n) { scan(op.x, op.out, n, false); });
}

template <class T>
void backward(const Backward<T>& op) {
  parallel_for(op.N, [&](Index n) { scan(op.grad_out, op.grad_x, n, true); });
}

}  // namespace OP_NAMESPACE
