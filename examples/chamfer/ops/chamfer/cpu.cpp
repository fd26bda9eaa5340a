#include "opsmith/custom/cpu.h"
#include "kernel.h"

namespace OP_NAMESPACE {

constexpr int kLanes = 32;  // points that search side by side, in vector registers

template <class T>
void run_search(const Search<T>& search) {
  using F = Acc<T>;
  const Index count = search.from.size(1);
  const Index groups = cdiv(count, kLanes);
  parallel_for(search.from.size(0) * groups, [&](Index task) {
    const Index batch = task / groups, first = task % groups * kLanes;
    F x[kLanes], y[kLanes], z[kLanes], best[kLanes];
    Index nearest[kLanes] = {};
    for (int k = 0; k < kLanes; ++k) {
      const auto point = load_point(search.from, batch, std::min(first + k, count - 1));
      x[k] = point.x, y[k] = point.y, z[k] = point.z, best[k] = INFINITY;
    }
    for (Index j = 0; j < search.to.size(1); ++j) {
      auto other = load_point(search.to, batch, j);
      for (int k = 0; k < kLanes; ++k) {
        const F distance = squared_distance({x[k], y[k], z[k]}, other);
        const bool better = is_nearer(distance, best[k]);
        best[k] = better ? distance : best[k];
        nearest[k] = better ? j : nearest[k];
      }
    }
    for (int k = 0; k < kLanes && first + k < count; ++k) {
      search.distance(batch, first + k) = best[k];
      search.index(batch, first + k) = nearest[k];
    }
  });
}

template <class T>
void forward(const Forward<T>& op) {
  run_search<T>({op.a, op.b, op.dist_a, op.index_a});
  run_search<T>({op.b, op.a, op.dist_b, op.index_b});
}

// A thread takes whole pairs of sets, so it needs no atomics.
template <class T>
void backward(const Backward<T>& op) {
  const auto sum_a = scratch<Acc<T>>(op.grad_a ? op.B : 0, op.N, 3);
  const auto sum_b = scratch<Acc<T>>(op.grad_b ? op.B : 0, op.M, 3);
  const Pull<T> pulls[] = {{op.a, op.b, op.index_a, op.grad_dist_a, sum_a, sum_b},
                           {op.b, op.a, op.index_b, op.grad_dist_b, sum_b, sum_a}};
  parallel_for(op.B, [&](Index batch) {
    for (const Pull<T>& pull : pulls) {
      for (Index i = 0; i < pull.from.size(1); ++i) {
        pull.add_point(batch, i, [](Acc<T>& sum, Acc<T> term) { sum += term; });
      }
    }
  });
  std::copy_n(sum_a.data, op.grad_a.numel(), op.grad_a.data);
  std::copy_n(sum_b.data, op.grad_b.numel(), op.grad_b.data);
}

}  // namespace OP_NAMESPACE
