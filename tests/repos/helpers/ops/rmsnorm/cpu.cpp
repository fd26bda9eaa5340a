#include "arguments.h"
#include "opsmith/custom/cpu.h"

namespace OP_NAMESPACE {

template <class T>
void forward(const Forward<T>& op) {
  parallel_for(op.batch, [&](Index row) {
    double squares = 0;
    for (Index c = 0; c < op.C; ++c) squares += Acc<T>(op.x(row, c)) * Acc<T>(op.x(row, c));
    op.scale(row) = 1 / sqrt(squares / op.C + op.eps);
    for (Index c = 0; c < op.C; ++c) op.out(row, c) = op.scale(row) * Acc<T>(op.x(row, c)) * Acc<T>(op.weight(c));
  });
}

}  // namespace OP_NAMESPACE
