# Starters for every kind of argument, and for each layout, kernel and autocast policy.
op_name: mixed
package_name: pointwise_matrix_ops
signature: >-
  (Tensor x, Tensor? bias, Tensor mask, Tensor count, Tensor? index, Tensor scale, Tensor target,
  float gain=0.5, float? shift=None, int n=3, SymInt m=2, bool flag=True, int[2] pair=1,
  int[] open=[], *, int[2]? maybe=None, int? limit=None) -> (Tensor y, Tensor z, Tensor positive, Tensor frozen)
tensors:
  mask: bool
  count: int32
  index: int64
  scale: acc
  target: nograd
  positive: bool
  frozen: real nograd row_major
more_ops:
  wide: {arity: 16, kernel: contiguous, layout: NCHW, dtypes: [bfloat16, float32]}
  single: {arity: 1, layout: NHWC, autocast: lower, dtypes: [float16, bfloat16, float32]}
  pair: {arity: 2}
  above:
    signature: (Tensor x, *, Tensor level, float margin) -> Tensor
    tensors: {out: int64}
    layout: NCHW
    autocast: float32
    dtypes: float32
