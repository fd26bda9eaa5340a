# Sums with a step after them, and maxima and minima.
op_name: bilateral
package_name: reductions_ops
pattern: gather
signature: (Tensor x, Tensor guide, float detail=0.5) -> Tensor
tensors:
  x: real[N, C, H, W]
  guide: real[N, 1, H, W]
  out: real[N, C, H, W]
sums:
  total: "[N, C, H, W]"
  weight: "[N, 1, H, W]"
dtypes: [bfloat16, float64]
more_ops:
  scatter_mean:
    pattern: scatter
    signature: (Tensor x, Tensor target, int rows=5) -> Tensor
    tensors: {x: "[E, C]", target: "int64[E]", out: "[rows, C]"}
    sums: {total: "[rows, C]", count: "[rows] nograd"}
    dtypes: [float32, float64]
  max_pool:
    pattern: gather
    signature: (Tensor x) -> (Tensor out, Tensor index)
    tensors:
      x: real[N, C, H, W]
      out: real[N, C, P, Q] max
      index: int64[N, C, P, Q] argmax
    sizes: {P: "cdiv(H, 2)", Q: "cdiv(W, 2)"}
    dtypes: [bfloat16, float64]
  maxout:
    pattern: gather
    signature: (Tensor x, Tensor slope, Tensor bias) -> Tensor
    tensors: {x: "[N, K]", slope: "[K]", bias: "[K]", out: "[N] max"}
    dtypes: [float32, float64]
  scatter_range:
    pattern: scatter
    signature: >-
      (Tensor x, Tensor target, int rows=5) -> (Tensor high, Tensor low, Tensor index, Tensor total)
    tensors:
      x: real[E, C]
      target: int64[E]
      high: real[rows, C] max
      low: real[rows, C] min
      index: int64[rows, C] argmin
      total: real[rows, C]
    dtypes: [float32, float64]
  softmax:
    pattern: scatter
    signature: (Tensor x) -> Tensor
    tensors: {x: "[..., C]", out: "[..., C]"}
    sums: {peak: "[...] max", at: "int64[...] argmax"}
    dtypes: [float64]
  starter:
    pattern: gather
    signature: >-
      (Tensor x, Tensor? bias, float gain=0.5) -> (Tensor y, Tensor top, Tensor index, Tensor bottom)
    tensors:
      x: real[..., C, T]
      bias: real[C]
      y: real[..., C]
      top: real[...] max
      index: int64[...] argmax
      bottom: real[..., T] min
      place: int64[..., T] argmin hidden
    sums: {total: "[..., C]", shared: "[T]", low: "[C] min"}
    dtypes: [float64]
