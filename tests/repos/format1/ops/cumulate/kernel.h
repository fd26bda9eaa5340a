// Opsmith format 1
#pragma once

#include "arguments.h"
#include "ops/common.h"

namespace OP_NAMESPACE {

template <class T>
OP_FN void scan(const View<const T, 2>& from, const View<T, 2>& to, Index n, bool backwards) {
  Acc<T> sum = 0;
  for (Index i = 0; i < from.size(1); ++i) {
    const Index w = backwards ? from.size(1) - 1 - i : i;
    to(n, w) = sum += halved(Acc<T>(from(n, w)));
  }
}

}  // namespace OP_NAMESPACE
