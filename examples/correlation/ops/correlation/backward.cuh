// The fast path's backward kernel. It needs no atomics.
#pragma once

#include "band.cuh"

namespace OP_NAMESPACE {

constexpr int kGroups = 4;        // of 8 channels, for each load of grad_out
constexpr int kGradientRows = 2;  // for each load of the other input

// One input's gradient is the band of grad_out times rows of the other input.
template <class T>
struct Side {
  Image<T> grad;
  Image<const T> other;
  int sign;  // of the shift from this input to the other
};

// The term of one gradient element for the displacement (v, u).
struct Term {
  bool exists;
  int other, grad_out;  // offsets
};

__device__ inline Term term_along(const Geometry& s, int sign, int position, int size, int outputs,
                                  int u, int other_stride, int channel_stride, int out_stride) {
  const int other = position + sign * s.shift(u);
  int output = (sign > 0 ? position : other) - s.origin;
  if (s.stride1 > 1) output /= s.stride1;
  return {within(u, s.D) && within(other, size) && within(output, outputs), other * other_stride,
          u * channel_stride + output * out_stride};
}

template <class T>
__device__ __noinline__ float plain_gradient(const Geometry& s, const Side<T>& side,
                                             const Image<const T>& grad_out, int n, int c, int y,
                                             int x) {
  float sum = 0;
  for (int v = 0; v < s.D; ++v) {
    const Term row =
        term_along(s, side.sign, y, s.H, s.P, v, side.other.y, s.D * grad_out.c, grad_out.y);
    for (int u = 0; row.exists && u < s.D; ++u) {
      const Term column =
          term_along(s, side.sign, x, s.W, s.Q, u, side.other.x, grad_out.c, grad_out.x);
      if (!column.exists) continue;
      sum += float(grad_out.data[n * grad_out.n + row.grad_out + column.grad_out]) *
             float(side.other.data[n * side.other.n + c * side.other.c + row.other + column.other]);
    }
  }
  return sum;
}

// A warp takes 16 columns, kGroups * 8 channels, and rows that are stride2 apart, since those meet
// the same rows of the other input. blockIdx.y is the side.
template <class T, int Tiles>
__global__ void __launch_bounds__(32 * kWarps, sizeof(T) == 4 || Tiles > 3 ? 3 : 4)
    backward_kernel(const __grid_constant__ Geometry s,
                    const __grid_constant__ std::array<Side<T>, 2> sides,
                    const __grid_constant__ Image<const T> grad_out) {
  const Side<T>& side = sides[blockIdx.y];
  const int g = threadIdx.x / 4, t = threadIdx.x % 4;
  const int start =
      (s.origin % s.stride1 + s.stride1) % s.stride1;  // the first pixel with an output
  unsigned task = blockIdx.x * kWarps + threadIdx.y;
  const int phase = take(task, s.phases);
  const int c0 = take(task, cdiv(s.C, kGroups * 8)) * kGroups * 8;
  const int x0 = start + phase * s.stride1 +
                 take(task, cdiv(s.W, s.stride2 * kColumns)) * s.stride2 * kColumns;
  const int row_phase = take(task, s.phases);
  const int y0 = start + row_phase * s.stride1 +
                 take(task, cdiv(s.H, s.stride2 * kGradientRows)) * s.stride2 * kGradientRows;
  const int n = task;
  if (n >= s.N || !side.grad.data) return;

  int bands[Tiles][4], columns[Tiles][2], channels[kGroups];
  for (int j = 0; j < Tiles; ++j) {
    for (int k = 0; k < 4; ++k) {
      const int i = g + k % 2 * 8, distance = 8 * j + t + k / 2 * 4 - i;
      const int u = side.sign > 0 ? distance : s.D - 1 - distance;
      const Term term =
          term_along(s, side.sign, x0 + i * s.stride2, s.W, s.Q, u, 0, grad_out.c, grad_out.x);
      bands[j][k] = term.exists ? term.grad_out : -1;
    }
    for (int k = 0; k < 2; ++k)
      columns[j][k] = clamp(x0 + s.shift(8 * j + t + 4 * k), 0, s.W - 1) * side.other.x;
  }
  for (int m = 0; m < kGroups; ++m) channels[m] = min(c0 + 8 * m + g, s.C - 1) * side.other.c;

  float sums[kGradientRows][kGroups][4] = {};
  for (int step = 0; step < s.D + kGradientRows - 1; ++step) {
    const int other_y = y0 + s.shift(step);
    if (!within(other_y, s.H)) continue;
    const T* other = side.other.data + n * side.other.n + other_y * side.other.y;
    const T* incoming[kGradientRows];
    bool exists[kGradientRows];
    for (int r = 0; r < kGradientRows; ++r) {
      const int v = side.sign > 0 ? step - r : s.D - 1 - step + r;
      const Term row = term_along(s, side.sign, y0 + r * s.stride2, s.H, s.P, v, 0,
                                  s.D * grad_out.c, grad_out.y);
      exists[r] = row.exists;
      incoming[r] = grad_out.data + n * grad_out.n + (row.exists ? row.grad_out : 0);
    }
#pragma unroll
    for (int j = 0; j < Tiles; ++j) {
      if (Tiles > 3 && !s.has_tile(x0, j)) continue;
      // Every load starts before any is used.
      T grads[kGradientRows][4], others[kGroups][2];
      for (int k = 0; k < 4; ++k) {
        for (int r = 0; r < kGradientRows; ++r) grads[r][k] = incoming[r][max(bands[j][k], 0)];
      }
      for (int m = 0; m < kGroups; ++m) {
        for (int k = 0; k < 2; ++k) others[m][k] = other[columns[j][k] + channels[m]];
      }
      Fragment<T, 4> a[kGradientRows];
      for (int r = 0; r < kGradientRows; ++r) {
        for (int k = 0; k < 4; ++k) a[r].set(k, exists[r] && bands[j][k] >= 0 ? float(grads[r][k]) : 0);
      }
      for (int m = 0; m < kGroups; ++m) {
        Fragment<T, 2> b;
        for (int k = 0; k < 2; ++k) b.set(k, others[m][k]);
        for (int r = 0; r < kGradientRows; ++r) multiply_add(sums[r][m], a[r], b);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kGradientRows * kGroups * 4; ++i) {
    const int r = i / (kGroups * 4), m = i / 4 % kGroups, k = i % 4;
    const int y = y0 + r * s.stride2, x = x0 + (g + k / 2 * 8) * s.stride2,
              c = c0 + 8 * m + 2 * t + k % 2;
    if (y >= s.H || x >= s.W || c >= s.C) continue;
    float sum = sums[r][m][k];
    if (sum != sum) sum = plain_gradient(s, side, grad_out, n, c, y, x);
    side.grad.data[n * side.grad.n + c * side.grad.c + y * side.grad.y + x * side.grad.x] =
        sum * s.scale;
  }
}

}  // namespace OP_NAMESPACE
