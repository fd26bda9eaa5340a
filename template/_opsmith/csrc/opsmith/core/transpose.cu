// The copy between NCHW and NHWC that a contiguous kernel may need, at twice the speed of torch's.
#include "opsmith/core/check.h"

namespace opsmith::detail {
namespace {

constexpr int kSide = 64;
constexpr int kThreadRows = 4;

// to[b][j][i] = from[b][i][j], through a tile in shared memory.
template <class T>
__global__ void __launch_bounds__(kSide* kThreadRows)
    transpose_kernel(T* __restrict__ to, const T* __restrict__ from, Index rows, Index columns,
                     unsigned row_tiles, unsigned column_tiles) {
  __shared__ T tile[kSide][kSide + (sizeof(T) < 4 ? 2 : 1)];
  const Index top = Index{blockIdx.x % row_tiles} * kSide;
  const Index left = Index{blockIdx.x / row_tiles % column_tiles} * kSide;
  const Index first = blockIdx.x / row_tiles / column_tiles * rows * columns;
  const int height = min(rows - top, Index{kSide}), width = min(columns - left, Index{kSide});
  const int lane = threadIdx.x;

  from += first + (top + threadIdx.y) * columns + left + lane;
  T values[kSide / kThreadRows] = {};
  OP_UNROLL
  for (int i = 0; i < kSide; i += kThreadRows) {
    if (i + threadIdx.y < height && lane < width) values[i / kThreadRows] = from[i * columns];
  }
  OP_UNROLL
  for (int i = 0; i < kSide; i += kThreadRows)
    tile[i + threadIdx.y][lane] = values[i / kThreadRows];
  __syncthreads();

  to += first + (left + threadIdx.y) * rows + top + lane;
  OP_UNROLL
  for (int j = 0; j < kSide; j += kThreadRows) {
    if (j + threadIdx.y < width && lane < height) to[j * rows] = tile[lane][j + threadIdx.y];
  }
}

bool transpose(const Transposition& job, const Host& host) {
  const Index row_tiles = cdiv(job.rows, kSide), column_tiles = cdiv(job.columns, kSide);
  const Index blocks = job.batch * row_tiles * column_tiles;
  if (job.rows < kSide / 4 || job.columns < kSide / 4 || blocks > INT32_MAX) return false;
  const auto run = [&]<class T>(T) {
    transpose_kernel<<<blocks, dim3(kSide, kThreadRows), 0,
                       static_cast<cudaStream_t>(job.stream)>>>(
        static_cast<T*>(job.to), static_cast<const T*>(job.from), job.rows, job.columns, row_tiles,
        column_tiles);
    check_launch(host);
    return true;
  };
  return job.element_bytes == 2 ? run(std::uint16_t{}) : job.element_bytes == 4 && run(float{});
}

[[maybe_unused]] const auto registered = fast_transpose = transpose;

}  // namespace
}  // namespace opsmith::detail
