#include "opsmith/custom/cpu.h"
#include "kernel.h"

namespace OP_NAMESPACE {

constexpr Index kGrain = 4096;  // the fewest elements that are worth a thread

template <class T>
void forward(const Forward<T>& op) {
  parallel_for(op.out.numel(), kGrain, [&](Index i) { forward_element(op, i); });
}

template <class T>
void backward(const Backward<T>& op) {
  parallel_for(op.grad_input.numel(), kGrain, [&](Index i) { backward_element(op, i); });
}

}  // namespace OP_NAMESPACE
