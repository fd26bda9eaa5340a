op_name: deformable_attention
pattern: gather
signature: (Tensor value, Tensor shapes, Tensor starts, Tensor locations, Tensor weights) -> Tensor
layout: NCHW
tensors:
  value: real[N, S, M, D]
  shapes: int64[L, 2]
  starts: int64[L]
  locations: acc[N, Q, M, L, P, 2]
  weights: acc[N, Q, M, L, P]
  out: real[N, Q, M, D]
requires:
  - L > 0
specialize: {L: 4, P: 4}
dtypes: [bfloat16, float32, float64]
description: Multi-scale deformable attention
