op_name: rope
pattern: gather
signature: (Tensor x, Tensor cos, Tensor sin) -> Tensor
tensors:
  x: real[B, T, H, D]
  cos: acc[T, D] nograd
  sin: acc[T, D] nograd
  out: real[B, T, H, D]
requires:
  - D % 2 == 0
dtypes: [bfloat16, float32, float64]
description: Rotary position embedding
