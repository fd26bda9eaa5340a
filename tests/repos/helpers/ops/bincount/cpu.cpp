#include "arguments.h"

namespace OP_NAMESPACE {

template <class T>
void forward(const Forward<T>& op) {
  for (Index i = 0; i < op.N; ++i) {
    op.sums(op.bins(i)) += op.values(i);
    op.narrow(op.bins(i)) += 1;
    op.wide(op.bins(i)) -= Index{1} << 33;
    op.peak() = std::max<Acc<T>>(op.peak(), op.values(i));
  }
}

}  // namespace OP_NAMESPACE
