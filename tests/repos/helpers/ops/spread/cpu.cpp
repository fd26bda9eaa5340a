#include "kernel.h"
#include "opsmith/custom/cpu.h"

namespace OP_NAMESPACE {

template <class T>
void forward(const Forward<T>& op) {
  parallel_for(op.out.numel(), [&](Index i) { square_gap(op, i); });
}

}  // namespace OP_NAMESPACE
