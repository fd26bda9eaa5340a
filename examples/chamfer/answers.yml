op_name: chamfer
pattern: custom
signature: (Tensor a, Tensor b) -> (Tensor dist_a, Tensor dist_b, Tensor index_a, Tensor index_b)
tensors:
  a: real[B, N, 3]
  b: real[B, M, 3]
  dist_a: real[B, N]
  dist_b: real[B, M]
  index_a: int64[B, N] saved
  index_b: int64[B, M] saved
requires:
  - N > 0 and M > 0
autocast: float32
description: Each point's nearest neighbour in another set, and the squared distance to it
