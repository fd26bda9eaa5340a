# Custom ops that use each helper, and each way of supplying derivatives.
op_name: rmsnorm
package_name: helpers_ops
pattern: custom
signature: (Tensor x, Tensor weight, float eps=1e-5) -> Tensor
tensors:
  x: real[..., C]
  weight: real[C]
  out: real[..., C]
  scale: acc[...] hidden
requires: C > 0
dtypes: [bfloat16, float64]
more_ops:
  bincount:
    pattern: custom
    signature: (Tensor values, Tensor bins) -> (Tensor sums, Tensor narrow, Tensor wide, Tensor peak)
    tensors:
      values: real[N] nograd
      bins: int64[N]
      sums: real[4]
      narrow: int32[4]
      wide: int64[4]
      peak: acc[]
  reverse: {pattern: custom, tensors: {x0: "[N]", out: "[N]"}, dtypes: float64}
  spread:
    pattern: custom
    aten: true
    tensors: {x0: "[N, C]", out: "[N, C]", mean: "[N] hidden"}
    dtypes: float64
  careless:
    pattern: custom
    aten: true
    signature: (Tensor x, int mistake=0) -> Tensor
    tensors: {x: "[N, C] nograd", out: "[N, C]"}
    dtypes: float32
