package_name: sums_ops
op_name: segment_sum
pattern: scatter
signature: (Tensor x, Tensor segment, SymInt rows) -> Tensor
tensors:
  x: real[E, C]
  segment: int64[E]
  out: real[rows, C]
dtypes: [float32, float64]
more_ops:
  l1_distance:
    pattern: gather
    signature: (Tensor a, Tensor b) -> Tensor
    tensors:
      a: real[N, D]
      b: real[M, D]
      out: real[N, M]
    dtypes: [float32, float64]
