// The fast path's forward kernel.
#pragma once

#include "band.cuh"

namespace OP_NAMESPACE {

constexpr int kWarps = 4;
constexpr int kRows = 3;  // of input2, for each load of input1

// A null pixel is padding.
template <class T>
__device__ __noinline__ float plain_dot(const T* a, int a_stride, const T* b, int b_stride,
                                        int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i)
    sum += (a ? float(a[i * a_stride]) : 0) * (b ? float(b[i * b_stride]) : 0);
  return sum;
}

// The band of 16 columns lies within Tiles * 8 columns of input2.
template <class T, int Tiles>
__global__ void __launch_bounds__(32 * kWarps, 4)
    forward_kernel(const Geometry s, const Tasks tasks, const Image<const T> first, const Image<const T> second,
                   const Image<T> out) {
  __shared__ float bands[kWarps][Tiles * 8 - kColumns + 1][kColumns + 1];
  auto& band = bands[threadIdx.y];
  const int lane = threadIdx.x, g = lane / 4, t = lane % 4;
  int task = blockIdx.x * kWarps + threadIdx.y;
  const int phase = tasks.phases.take(task);
  const int q0 = phase + tasks.columns.take(task) * s.phases * kColumns;
  const int v0 = tasks.channels.take(task) * kRows;
  const int p = tasks.rows.take(task), n = task;
  if (n >= s.N) return;
  const int y = s.origin + p * s.stride1, x0 = s.origin + q0 * s.stride1;

  // Pixels outside the image load the nearest inside. Their results are dropped, unless not finite.
  const auto column = [&](int i) { return clamp(x0 + i * s.stride2, 0, s.W - 1); };
  const T* row = first.data + n * first.n + clamp(y, 0, s.H - 1) * first.y;
  const int own[] = {column(g) * first.x, column(g + 8) * first.x};
  int others[Tiles];
  bool row_inside[kRows];
  const T* other_rows[kRows];
  for (int j = 0; j < Tiles; ++j) {
    others[j] = column(8 * j + g - s.D / 2) * second.x;
  }
  for (int r = 0; r < kRows; ++r) {
    row_inside[r] = v0 + r < s.D && within(y + s.shift(v0 + r), s.H);
    other_rows[r] = second.data + n * second.n + clamp(y + s.shift(v0 + r), 0, s.H - 1) * second.y;
  }

  float sums[kRows][Tiles][4] = {};
  const int channels = row_inside[0] | row_inside[1] | row_inside[2] ? s.C : 0;
  if (channels == 0 && within(y, s.H)) {
    // Every product is with the padding, so all that matters is whether input1 is finite.
    float zeros[2] = {};
#pragma unroll 4
    for (int c = t; c < s.C; c += 4) {
      for (int i = 0; i < 2; ++i) zeros[i] += 0 * float(row[own[i] + c * first.c]);
    }
    for (float& zero : zeros) {
      zero += __shfl_xor_sync(~0u, zero, 1);
      zero += __shfl_xor_sync(~0u, zero, 2);
    }
    for (int i = 0; i < kRows * Tiles * 4; ++i) sums[i / 4 / Tiles][i / 4 % Tiles][i % 4] = zeros[i % 4 / 2];
  }
  for (int c0 = 0; c0 < channels; c0 += 8) {
    const int c[] = {min(c0 + t, s.C - 1), min(c0 + t + 4, s.C - 1)};
    Fragment<T, 4> a;
    for (int i = 0; i < 4; ++i) {
      const float value = row[own[i % 2] + c[i / 2] * first.c];
      a.set(i, c0 + t + i / 2 * 4 < s.C ? value : 0);
    }
    T loaded[kRows][Tiles][2];
    for (int r = 0; r < kRows; ++r) {
      for (int j = 0; j < Tiles; ++j) {
        for (int i = 0; i < 2; ++i) loaded[r][j][i] = other_rows[r][others[j] + c[i] * second.c];
      }
    }
    for (int r = 0; r < kRows; ++r) {
      for (int j = 0; j < Tiles; ++j) {
        Fragment<T, 2> b;
        for (int i = 0; i < 2; ++i) b.set(i, loaded[r][j][i]);
        multiply_add(sums[r][j], &a, &b);
      }
    }
  }

  // Through shared memory, so that stores run along the output's memory.
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (v0 + r >= s.D) return;
    __syncwarp();
    for (int j = 0; j < Tiles; ++j) {
      for (int k = 0; k < 4; ++k) {
        const int i = g + k / 2 * 8, u = 8 * j + 2 * t + k % 2 - i;
        if (within(u, s.D)) band[u][i] = sums[r][j][k];
      }
    }
    __syncwarp();
    T* target = out.data + n * out.n + (v0 + r) * s.D * out.c + p * out.y + q0 * out.x;
    const auto store = [&](int u, int i) {
      if (q0 + i * s.phases >= s.Q) return;
      const int x = x0 + i * s.stride2, other_x = x + s.shift(u);
      const bool has_first = within(y, s.H) && within(x, s.W);
      const bool has_second = row_inside[r] && within(other_x, s.W);
      float sum = has_first && has_second ? band[u][i] : band[u][i] - band[u][i];
      if (sum != sum) {
        sum = plain_dot(has_first ? row + x * first.x : nullptr, first.c,
                        has_second ? other_rows[r] + other_x * second.x : nullptr, second.c, s.C);
      }
      target[u * out.c + i * s.phases * out.x] = sum * s.scale;
    };
    if (out.c == 1) {
      constexpr int width = Tiles * 8 - kColumns + 1;
      for (int k = lane; k < width * kColumns; k += 32) {
        if (k % width < s.D) store(k % width, k / width);
      }
    } else {
      for (int u = lane / kColumns; u < s.D; u += 2) store(u, lane % kColumns);
    }
  }
}

}  // namespace OP_NAMESPACE
