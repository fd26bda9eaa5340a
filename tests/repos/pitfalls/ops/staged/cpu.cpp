#include "kernel.h"
#include "opsmith/custom/cpu.h"

namespace OP_NAMESPACE {

template <class T>
void forward(const Forward<T>& op) {
  parallel_for(op.N, [&](Index n) { op.out(n) = activation(op.x(n)); });
}

}  // namespace OP_NAMESPACE
