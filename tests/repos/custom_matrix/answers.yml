# The custom starter for each layout and kernel, and for every element type and flag.
op_name: strided_nchw
package_name: custom_matrix_ops
pattern: custom
arity: 2
layout: NCHW
more_ops:
  strided_nhwc: {pattern: custom, layout: NHWC, dtypes: [float16, float64]}
  dense_nchw: {pattern: custom, kernel: contiguous, layout: NCHW, dtypes: [bfloat16, float64]}
  dense_nhwc: {pattern: custom, kernel: contiguous, layout: NHWC, arity: 2}
  varied: &varied
    pattern: custom
    signature: >-
      (Tensor x, Tensor weight, Tensor? bias, Tensor mask, Tensor steps, Tensor prior, float gain=0.5,
      int[2] pad=1, SymInt split=2, bool flag=True, *, int? limit=None) -> (Tensor y, Tensor total, Tensor large)
    tensors:
      x: real[..., C, H, T]
      weight: acc[K, C // split]
      bias: [K]
      mask: bool[..., T]
      steps: int32[2]
      prior: real[C] nograd
      y: real[..., K, P, T] saved channels_last
      total: acc[]
      large: int64[..., K]
      kept: acc[..., C] hidden row_major
    sizes:
      P: max(1, cdiv(H + pad[0], pad[1]))
    requires: C % split == 0
    dtypes: [bfloat16, float64]
  varied_aten:
    <<: *varied
    aten: true
