// The fast path's backward kernel. It needs no atomics.
#pragma once

#include "band.cuh"

namespace OP_NAMESPACE {

constexpr int kChannels = 16;  // for each warp

// The shape of a block, for a band that lies within Tiles * 8 columns.
template <int Tiles>
struct Block {
  static constexpr int kWarps = Tiles == 3 ? 2 : 4;
  static constexpr int kThreads = 32 * kWarps;
  static constexpr int kRows = Tiles == 3 ? 2 : 4;  // for each load of the other input
  static constexpr int kWidth = 8 * Tiles - 8;      // of the band of 8 columns
  static constexpr int kPitch = kWidth + 4;         // which spreads a fragment over all banks
  static constexpr int kCopies = cdiv(kColumns * (kWidth - 7), kThreads);
};

// data[offset] in one instruction. The compiler would rather add up the parts of both in 64 bits.
template <class T>
__device__ T load(const T* data, int offset) {
  asm("mov.b64 %0, %1;" : "=l"(data) : "l"(data));
  asm("mov.b32 %0, %1;" : "=r"(offset) : "r"(offset));
  return __ldg(data + offset);
}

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

using Tile = float[kChannels][kColumns + 1];

// Stores a warp's sums for one row, along the gradient's memory. Pixels between the strides have no
// gradient, and get their zeros here, since a sector that is written in parts is slow.
template <class T>
__device__ void store_row(const Geometry& s, const Side<T>& side, const Image<const T>& grad_out,
                          const Tile& tile, int n, int c0, int y, int x0) {
  const Image<T>& grad = side.grad;
  const bool channels_last = grad.c == 1;
  for (int index = threadIdx.x % 32; index < kChannels * kColumns * s.stride1; index += 32) {
    int rest = channels_last ? index / kChannels : index;
    const int between = s.by_stride1.take(rest);
    const int i = rest % kColumns, c = channels_last ? index % kChannels : rest / kColumns;
    const int x = x0 + i * s.stride2 + between;
    if (x >= s.W || c0 + c >= s.C) continue;
    float sum = between == 0 ? tile[c][i] : 0;
    if (sum != sum) sum = plain_gradient(s, side, grad_out, n, c0 + c, y, x);
    T* target = grad.data + (n * grad.n + (c0 + c) * grad.c + y * grad.y + x * grad.x);
    *target = sum * s.scale;
#pragma unroll 1
    for (int below = 1; below < min(s.stride1, s.H - y); ++below) target[below * grad.y] = 0;
  }
}

// A block takes 16 columns of rows that are stride2 apart, since those meet the same rows of the
// other input. Its warps take 16 channels each, and share the band. blockIdx.y is the side.
template <class T, int Tiles, class B = Block<Tiles>>
__global__ void __launch_bounds__(B::kThreads, (Tiles > 3 ? 512 : 768) / B::kThreads)
    backward_kernel(const __grid_constant__ Geometry s, const Tasks tasks,
                    const __grid_constant__ std::array<Side<T>, 2> sides,
                    const __grid_constant__ Image<const T> grad_out) {
  const Side<T>& side = sides[blockIdx.y];
  if (!side.grad.data) return;
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  int task = blockIdx.x;
  const int phase = tasks.phases.take(task);
  const int c0 = (tasks.channels.take(task) * B::kWarps + threadIdx.x / 32) * kChannels;
  const int x0 = s.start + phase * s.stride1 + tasks.columns.take(task) * s.stride2 * kColumns;
  const int row_phase = tasks.phases.take(task);
  const int y0 = s.start + row_phase * s.stride1 + tasks.rows.take(task) * s.stride2 * B::kRows;
  const int n = task, p0 = s.stride1 > 1 ? (y0 - s.origin) / s.stride1 : y0 - s.origin;

  // Column i's band starts i % 8 places into its line, and the rest of the line stays zero.
  // There are two sets, so that one is filled while the other is still being read.
  __shared__ alignas(16) float bands[2][B::kRows][kColumns * B::kPitch];
  for (int i = threadIdx.x; i < sizeof(bands) / 16; i += B::kThreads) reinterpret_cast<float4*>(bands)[i] = {};
  int sources[B::kCopies], targets[B::kCopies];
  for (int k = 0; k < B::kCopies; ++k) {
    // Neighbouring threads copy neighbours in grad_out's memory.
    const int index = threadIdx.x + k * B::kThreads;
    int i = index, distance = index / kColumns;
    if (grad_out.c == 1) {
      distance = s.by_D.take(i);
      if (side.sign < 0) i -= distance;
    }
    i &= kColumns - 1;
    const int u = side.sign > 0 ? distance : s.D - 1 - distance;
    const Term term =
        term_along(s, side.sign, x0 + i * s.stride2, s.W, s.Q, u, 0, grad_out.c, grad_out.x);
    sources[k] = term.exists && index < kColumns * s.D ? term.grad_out : -1;
    targets[k] = i * B::kPitch + i % 8 + distance;
  }
  int columns[Tiles][2], channels[2];
  for (int k = 0; k < 2; ++k) {
    channels[k] = min(c0 + g + 8 * k, s.C - 1) * side.other.c;
    for (int j = 0; j < Tiles; ++j)
      columns[j][k] = clamp(x0 + s.shift(8 * j + t + 4 * k), 0, s.W - 1) * side.other.x;
  }
  __syncthreads();

  float sums[B::kRows][2][4] = {};
  for (int step = 0; step < s.D + B::kRows - 1; ++step) {
    const int other_y = y0 + s.shift(step);
    if (!within(other_y, s.H)) continue;
    // Every load starts before any is used.
    bool exists[B::kRows];
    T grads[B::kRows][B::kCopies], others[Tiles][4];
    for (int r = 0; r < B::kRows; ++r) {
      const int v = side.sign > 0 ? step - r : s.D - 1 - step + r;
      const int p = p0 + (side.sign > 0 ? r : step - s.D / 2) * s.phases;
      exists[r] = within(v, s.D) && within(p, s.P);
      const int row = n * grad_out.n + v * s.D * grad_out.c + p * grad_out.y;
      for (int k = 0; k < B::kCopies; ++k) {
        if (exists[r] && sources[k] >= 0) grads[r][k] = load(grad_out.data + row, sources[k]);
      }
    }
    const int other_row = n * side.other.n + other_y * side.other.y;
    for (int j = 0; j < Tiles; ++j) {
      for (int k = 0; k < 4; ++k) others[j][k] = load(side.other.data + (other_row + channels[k % 2]), columns[j][k / 2]);
    }
    auto& band = bands[step % 2];
    for (int r = 0; r < B::kRows; ++r) {
      for (int k = 0; k < B::kCopies; ++k) {
        if (exists[r] && sources[k] >= 0) band[r][targets[k]] = grads[r][k];
      }
    }
    __syncthreads();

    Fragment<T, 4> a[Tiles];
    for (int j = 0; j < Tiles; ++j) {
      for (int k = 0; k < 4; ++k) a[j].set(k, others[j][k]);
    }
#pragma unroll
    for (int r = 0; r < B::kRows; ++r) {
      if (!exists[r]) continue;
      for (int half = 0; half < 2; ++half) {
        Fragment<T, 2> b[Tiles - 1];
        for (int j = 0; j < Tiles - 1; ++j) {
          for (int k = 0; k < 2; ++k) b[j].set(k, band[r][(8 * half + g) * B::kPitch + 8 * j + t + 4 * k]);
        }
        multiply_add<Tiles - 1>(sums[r][half], a + half, b);
      }
    }
  }

  __syncthreads();
  Tile& tile = reinterpret_cast<Tile*>(bands)[threadIdx.x / 32];
#pragma unroll
  for (int r = 0; r < B::kRows; ++r) {
    __syncwarp();
    for (int k = 0; k < 8; ++k) tile[g + k / 2 % 2 * 8][k / 4 * 8 + 2 * t + k % 2] = sums[r][k / 4][k % 4];
    __syncwarp();
    if (y0 + r * s.stride2 < s.H) store_row(s, side, grad_out, tile, n, c0, y0 + r * s.stride2, x0);
  }
}

}  // namespace OP_NAMESPACE
