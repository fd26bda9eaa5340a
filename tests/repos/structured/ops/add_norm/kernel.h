#pragma once

#include "arguments.h"

namespace OP_NAMESPACE {

// As in most libraries, the sum is rounded to T, and that is what gets normalised.
template <class T>
OP_FN void forward_row(const Forward<T>& op, Index row) {
  double squares = 0;
  for (Index c = 0; c < op.C; ++c) {
    op.total(row, c) = Acc<T>(op.x(row, c)) + Acc<T>(op.residual(row, c));
    squares += Acc<T>(op.total(row, c)) * Acc<T>(op.total(row, c));
  }
  op.scale(row) = 1 / sqrt(squares / op.C + op.eps);
  for (Index c = 0; c < op.C; ++c)
    op.out(row, c) = Acc<T>(op.total(row, c)) * op.scale(row) * Acc<T>(op.weight(c));
}

template <class T>
OP_FN void backward_row(const Backward<T>& op, Index row) {
  const auto unit = [&](Index c) { return Acc<T>(op.total(row, c)) * op.scale(row); };
  const auto pulled = [&](Index c) { return Acc<T>(op.grad_out(row, c)) * Acc<T>(op.weight(c)); };
  double along = 0;
  for (Index c = 0; c < op.C; ++c) along += pulled(c) * unit(c);
  for (Index c = 0; c < op.C; ++c) {
    const Acc<T> grad = op.scale(row) * (pulled(c) - unit(c) * along / op.C) + Acc<T>(op.grad_total(row, c));
    if (op.grad_x) op.grad_x(row, c) = grad;
    if (op.grad_residual) op.grad_residual(row, c) = grad;
  }
}

template <class T>
OP_FN void backward_column(const Backward<T>& op, Index c) {
  Acc<T> sum = 0;
  for (Index row = 0; row < op.batch; ++row)
    sum += Acc<T>(op.grad_out(row, c)) * Acc<T>(op.total(row, c)) * op.scale(row);
  op.grad_weight(c) = sum;
}

}  // namespace OP_NAMESPACE
