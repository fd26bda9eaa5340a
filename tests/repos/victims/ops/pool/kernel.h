#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

constexpr bool kZeroOutputs = false;

OP_FN Index at(const Params& op, Index n, Index c, Index h, Index w, Index width) {
  return ((n * op.H + h) * width + w) * op.C + c;
}

OP_FN Index window_start(const Params& op, Index q) { return q * op.stride - op.padding; }

template <class T>
OP_FN void compute_out(const Forward<T>& op, Index i) {
  const auto [n, h, q, c] = unravel(i, op.N, op.H, op.Q, op.C);
  Acc<T> sum = 0;
  for (Index w = window_start(op, q); w < window_start(op, q) + 2; ++w) {
    if (w >= 0 && w < op.W) sum += sin(Acc<T>(op.x.data[at(op, n, c, h, w, op.W)]));
  }
  op.out.data[i] = sum;
}

// The part of a plane's total that starts at `first` and takes every `step`th element.
template <class T>
OP_FN Acc<T> partial_total(const Forward<T>& op, Index plane, Index first, Index step) {
  Acc<T> total = 0;
  for (Index i = first; i < op.H * op.W; i += step) {
    total += Acc<T>(op.x.data[at(op, plane / op.C, plane % op.C, i / op.W, i % op.W, op.W)]);
  }
  return total;
}

template <class T>
OP_FN void compute_grad(const Backward<T>& op, Index i) {
  const auto [n, h, w, c] = unravel(i, op.N, op.H, op.W, op.C);
  Acc<T> sum = 0;
  for (Index start = w - 1; start <= w; ++start) {
    const Index q = (start + op.padding) / op.stride;
    if (q < op.Q && window_start(op, q) == start) sum += Acc<T>(op.grad_out.data[at(op, n, c, h, q, op.Q)]);
  }
  op.grad_x.data[i] = cos(Acc<T>(op.x.data[i])) * sum + Acc<T>(op.grad_total.data[n * op.C + c]);
}

}  // namespace OP_NAMESPACE
