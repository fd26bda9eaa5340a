#include "kernel.h"

namespace OP_NAMESPACE {

template <class T>
bool fast_forward(const Forward<T>& op) {
  if (!suits_fast_path(op, op.x.stride(0))) return false;
  for (Index n = 0; n < op.N; ++n) op.out.data[n] = op.x.data[n] * T(op.factor);
  return true;
}

template <class T>
bool fast_backward(const Backward<T>& op) {
  if (!suits_fast_path(op, op.grad_out.stride(0))) return false;
  for (Index n = 0; n < op.N; ++n) op.grad_x.data[n] = op.grad_out.data[n] * T(op.factor);
  return true;
}

}  // namespace OP_NAMESPACE
