# Gathers with an index tensor, a shared value, a fast path and a loop that threads share.
op_name: take
package_name: terms_ops
pattern: gather
signature: (Tensor x, Tensor index, Tensor? position=None) -> Tensor
tensors:
  x: real[N]
  index: int64[M, K]
  position: real[M] nograd
  out: real[M]
dtypes: [bfloat16, float32]
more_ops:
  newton: {pattern: gather, tensors: {x0: "[N]", out: "[N]"}, dtypes: float64}
  scaled:
    pattern: gather
    signature: (Tensor x, float factor=3.0) -> Tensor
    tensors: {x: "[N]", out: "[N]"}
    dtypes: float32
  mixture:
    pattern: gather
    signature: (Tensor x, Tensor weight, Tensor gain, Tensor? bias=None) -> (Tensor out, Tensor total)
    tensors:
      x: real[N, C, H, W]
      weight: real[K, C]
      gain: real[N, H, W]
      bias: real[K]
      out: real[N, K, H, W]
      total: real[N, C]
    sum_over: C
    dtypes: [float32, float64]
