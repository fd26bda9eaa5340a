#include "kernel.h"
#include "opsmith/custom/cuda.cuh"

namespace OP_NAMESPACE {

constexpr int kThreads = 128;
constexpr int kTile = 512;
constexpr int kRun = 16;

// The smaller, or NaN if either is.
template <class F>
__device__ F nearer(F distance, F best) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(F) == 4) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(best) : "f"(distance));
    return best;
  }
#endif
  return is_nearer(distance, best) ? distance : best;
}

// Tracking an index would cost two more instructions for each pair. So the hot loop finds only
// the best run of kRun points, and that one run is searched again at the end.
// Each point read from shared memory serves PerThread points. blockIdx.y is the direction.
template <class T, int PerThread>
__global__ void __launch_bounds__(kThreads)
    search_kernel(const __grid_constant__ std::array<Search<T>, 2> searches, Index blocks_per_set) {
  using F = Acc<T>;
  __shared__ Point<F> tile[kTile];
  const Search<T>& search = searches[blockIdx.y];
  const Index batch = blockIdx.x / blocks_per_set;
  const Index first = blockIdx.x % blocks_per_set * (kThreads * PerThread) + threadIdx.x;
  const Index last_from = search.from.size(1) - 1;
  const Index last_to = search.to.size(1) - 1;
  if (first - threadIdx.x > last_from) return;  // a whole block, past the smaller set

  // Past the end of a set, its last point stands in.
  Point<F> own[PerThread];
  F best[PerThread];
  Index best_run[PerThread] = {};
  for (int k = 0; k < PerThread; ++k) {
    own[k] = load_point(search.from, batch, std::min(first + k * kThreads, last_from));
    best[k] = INFINITY;
  }

  for (Index start = 0; start <= last_to; start += kTile) {
    __syncthreads();
    for (int j = threadIdx.x; j < kTile; j += kThreads) {
      tile[j] = load_point(search.to, batch, std::min(start + j, last_to));
    }
    __syncthreads();
    for (int run = 0; run < kTile && start + run <= last_to; run += kRun) {
      for (int k = 0; k < PerThread; ++k) {
        F least = squared_distance(own[k], tile[run]);
#pragma unroll
        for (int j = 1; j < kRun; ++j)
          least = nearer(squared_distance(own[k], tile[run + j]), least);
        if (is_nearer(least, best[k])) {
          best[k] = least;
          best_run[k] = start + run;
        }
      }
    }
  }

  for (int k = 0; k < PerThread; ++k) {
    const Index i = first + k * kThreads;
    if (i > last_from) return;
    F least = INFINITY;
    Index nearest = best_run[k];
    for (Index j = best_run[k]; j < best_run[k] + kRun && j <= last_to; ++j) {
      const F distance = squared_distance(own[k], load_point(search.to, batch, j));
      if (is_nearer(distance, least)) {
        least = distance;
        nearest = j;
      }
    }
    search.distance(batch, i) = least;
    search.index(batch, i) = nearest;
  }
}

template <class T>
__global__ void pull_kernel(const Pull<T> pull) {
  for (Index i : grid_stride(pull.index.numel())) {
    const auto [batch, point] = pull.index.coordinates(i);
    pull.add_point(batch, point, [](Acc<T>& sum, Acc<T> term) { atomic_add(sum, term); });
  }
}

// Both are dense and row-major.
template <class T>
__global__ void round_kernel(const View<Acc<T>, 3> sums, const View<T, 3> grad) {
  for (Index i : grid_stride(grad.numel())) grad.data[i] = sums.data[i];
}

template <int PerThread, class T>
void launch_search(const Forward<T>& op) {
  const std::array searches{Search<T>{op.a, op.b, op.dist_a, op.index_a},
                            Search<T>{op.b, op.a, op.dist_b, op.index_b}};
  const Index blocks_per_set = cdiv(std::max(op.N, op.M), kThreads * PerThread);
  const dim3 grid(op.B * blocks_per_set, 2);
  launch(search_kernel<T, PerThread>, Blocks{grid, kThreads}, searches, blocks_per_set);
}

template <class T>
void forward(const Forward<T>& op) {
  // Few points cannot fill the GPU if each thread takes several.
  op.B*(op.N + op.M) < 100000 ? launch_search<1>(op) : launch_search<4>(op);
}

template <class T>
void backward(const Backward<T>& op) {
  nondeterministic();  // several points may share a neighbour, and atomics add in any order
  const auto sum_a = scratch<Acc<T>>(op.grad_a ? op.B : 0, op.N, 3);
  const auto sum_b = scratch<Acc<T>>(op.grad_b ? op.B : 0, op.M, 3);
  launch(pull_kernel<T>, op.B * op.N,
         Pull<T>{op.a, op.b, op.index_a, op.grad_dist_a, sum_a, sum_b});
  launch(pull_kernel<T>, op.B * op.M,
         Pull<T>{op.b, op.a, op.index_b, op.grad_dist_b, sum_b, sum_a});
  launch(round_kernel<T>, op.grad_a.numel(), sum_a, op.grad_a);
  launch(round_kernel<T>, op.grad_b.numel(), sum_b, op.grad_b);
}

}  // namespace OP_NAMESPACE
