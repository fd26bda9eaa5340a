# The gather and scatter starters, for each layout and kernel and every kind of tensor.
op_name: gather_plain
package_name: derived_matrix_ops
pattern: gather
arity: 2
kernel: contiguous
dtypes: [float16, float64]
more_ops:
  scatter_plain: {pattern: scatter, layout: NHWC, dtypes: [bfloat16, float32]}
  gather_varied: &varied
    pattern: gather
    signature: >-
      (Tensor x, Tensor weight, Tensor? bias, Tensor mask, Tensor steps, Tensor prior, float gain=0.5,
      int[2] pad=1, SymInt split=2, bool flag=True, *, int? limit=None) -> (Tensor total, Tensor y, Tensor twin)
    tensors:
      x: real[..., C, H, T]
      weight: acc[K, C // split]
      bias: [K]
      mask: bool[..., T]
      steps: int64[2]
      prior: real[C] nograd
      total: acc[..., C]
      y: real[..., K, P, T]
      twin: real[..., K, P, T] nograd channels_last
    sizes:
      P: max(1, cdiv(H + pad[0], pad[1]))
    requires: C % split == 0
    over: y
    dtypes: [bfloat16, float64]
  scatter_varied:
    <<: *varied
    pattern: scatter
    over: x
    kernel: contiguous
    layout: NHWC
