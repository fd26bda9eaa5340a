package_name: tuned_ops
op_name: roi_align
pattern: gather
signature: (Tensor input, Tensor rois, int[2] output_size=7, float spatial_scale=0.25, int sampling_ratio=2) -> Tensor
tensors:
  input: real[N, C, H, W]
  rois: real[K, 5] nograd
  out: real[K, C, P, Q]
sizes:
  P: output_size[0]
  Q: output_size[1]
requires:
  - sampling_ratio > 0
  - H > 0 and W > 0
  - P > 0 and Q > 0
dtypes: [float32, float64]
more_ops:
  na2d_qk:
    pattern: gather
    signature: (Tensor query, Tensor key, Tensor? rpb=None, int kernel_size=3) -> Tensor
    tensors:
      query: real[B, A, H, W, D]
      key: real[B, A, H, W, D]
      rpb: real[A, 2 * kernel_size - 1, 2 * kernel_size - 1]
      out: real[B, A, H, W, kernel_size * kernel_size]
    requires:
      - kernel_size > 0 and kernel_size % 2 == 1
      - H >= kernel_size and W >= kernel_size
    dtypes: [float32, float64]
  three_interpolate:
    pattern: gather
    signature: (Tensor features, Tensor index, Tensor weight) -> Tensor
    tensors:
      features: real[B, C, M]
      index: int64[B, N, 3]
      weight: real[B, N, 3]
      out: real[B, C, N]
    dtypes: [float32, float64]
  bev_pool:
    pattern: scatter
    signature: (Tensor depth, Tensor features, Tensor cell, int grid_size=4) -> Tensor
    tensors:
      depth: real[B, N, D, H, W]
      features: real[B, N, H, W, C]
      cell: int64[B, N, D, H, W]
      out: real[B, grid_size * grid_size, C]
    over: depth
    requires:
      - grid_size > 0
    dtypes: [float32, float64]
  scatter_max:
    pattern: scatter
    signature: (Tensor src, Tensor index, SymInt dim_size) -> Tensor
    tensors:
      src: real[E, C]
      index: int64[E]
      out: real[dim_size, C] max
    over: src
    dtypes: [float32, float64]
  dynamic_conv:
    pattern: gather
    signature: (Tensor x, Tensor weight, int padding_l=1) -> Tensor
    tensors:
      x: real[B, C, T]
      weight: real[B, A, K, T]
      out: real[B, C, T]
    requires:
      - A > 0 and C % A == 0
      - padding_l >= 0 and padding_l < K
    dtypes: [float32, float64]
  gauss_kernel_sum:
    pattern: gather
    signature: (Tensor x, Tensor y, Tensor signal, float sigma=1.0) -> Tensor
    tensors:
      x: real[B, N, 3]
      y: real[B, M, 3]
      signal: real[B, M, E]
      out: real[B, N, E]
    dtypes: [float32, float64]
  soft_pool2d:
    pattern: gather
    signature: (Tensor x, int kernel_size=2, int stride=2) -> Tensor
    tensors:
      x: real[N, C, H, W]
      out: real[N, C, P, Q]
    sizes:
      P: (H - kernel_size) // stride + 1
      Q: (W - kernel_size) // stride + 1
    sums:
      total: "[N, C, P, Q]"
      mass: "[N, C, P, Q]"
    requires:
      - kernel_size > 0 and stride > 0
      - C > 0 and H >= kernel_size and W >= kernel_size
    dtypes: [float32, float64]
