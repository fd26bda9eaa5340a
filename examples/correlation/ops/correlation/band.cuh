// What the fast path's kernels share.
//
// With a kernel_size of 1, a row of input1 times a row of input2 is a matrix product over the
// channels, of which the cost volume keeps a band. Columns that are stride2 apart form a phase:
// within one, the band is D wide with no gaps. A warp takes 16 columns of a phase, on tensor cores.
//
// A product also meets values outside the band, and turns an infinity there into a NaN. So a result
// that is NaN is computed again, term by term.
#pragma once

#include "kernel.h"
#include "opsmith/custom/cuda.cuh"

namespace OP_NAMESPACE {

constexpr int kColumns = 16;

// A tensor with 32-bit offsets.
template <class T>
struct Image {
  T* data;
  int n, c, y, x;  // strides

  Image(const View<T, 4>& view)
      : data(view.data),
        n(view.stride(0)),
        c(view.stride(1)),
        y(view.stride(2)),
        x(view.stride(3)) {}
};

struct Geometry {
  int N, C, H, W, P, Q, D;
  int stride1, stride2;
  int origin;  // the input pixel under output pixel 0
  int start;   // the first input pixel that has an output
  int phases;
  float scale;
  Divisor by_D, by_stride1;

  Geometry(const Params& op)
      : N(op.N),
        C(op.C),
        H(op.H),
        W(op.W),
        P(op.P),
        Q(op.Q),
        D(op.D),
        stride1(op.stride1),
        stride2(op.stride2),
        origin(op.max_displacement - op.pad_size),
        start((origin % stride1 + stride1) % stride1),
        phases(op.stride2 / op.stride1),
        scale(1.0f / op.C),
        by_D(op.D),
        by_stride1(op.stride1) {}

  __device__ int shift(int u) const { return (u - D / 2) * stride2; }
};

__device__ inline bool within(int i, int size) { return unsigned(i) < unsigned(size); }

// How many tasks there are in each direction. The channels are the output's or an input's.
struct Tasks {
  Divisor phases, channels, columns, rows;
};

// A lane's share of a matrix, in TF32. That holds a 16-bit value exactly, and a float32 in two
// parts.
template <class T, int Size>
struct Fragment {
  unsigned high[Size], low[Size];

  __device__ void set(int i, float value) {
    high[i] = __float_as_uint(value);
    if constexpr (sizeof(T) == 4) {
      high[i] = (high[i] + 0x1000) & 0xffffe000;
      low[i] = __float_as_uint(value - __uint_as_float(high[i]));
    }
  }
};

// With g = lane / 4 and t = lane % 4, a lane holds
//   a(g, t), a(g + 8, t), a(g, t + 4), a(g + 8, t + 4); b(t, g), b(t + 4, g);
//   sum(g, 2t), sum(g, 2t + 1), sum(g + 8, 2t), sum(g + 8, 2t + 1).
__device__ inline void mma(float (&sum)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}

// sum += a[j] b[j] for each j. Tensor cores round towards zero, so long float32 sums stay outside.
template <int Count = 1, class T>
__device__ void multiply_add(float (&sum)[4], const Fragment<T, 4>* a, const Fragment<T, 2>* b) {
  if constexpr (sizeof(T) == 4) {
    float part[4] = {};
    for (int j = 0; j < Count; ++j) {
      mma(part, a[j].low, b[j].high);
      mma(part, a[j].high, b[j].low);
    }
    for (int j = 0; j < Count; ++j) mma(part, a[j].high, b[j].high);
    for (int i = 0; i < 4; ++i) sum[i] += part[i];
  } else {
    for (int j = 0; j < Count; ++j) mma(sum, a[j].high, b[j].high);
  }
}

}  // namespace OP_NAMESPACE
