#include "kernel.h"

namespace OP_NAMESPACE {

constexpr bool kZeroGradients = false;

template <class T>
bool fast_forward(const Forward<T>& op) {
  for (Index n = 0; n < op.N; ++n) op.out(n) = op.x(n) * T(op.factor);
  return true;
}

template <class T>
bool fast_backward(const Backward<T>& op) {
  for (Index n = 0; n < op.N; ++n) op.grad_x(n) = op.grad_out(n) * T(op.factor);
  return true;
}

}  // namespace OP_NAMESPACE
