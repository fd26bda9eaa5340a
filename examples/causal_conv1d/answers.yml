op_name: causal_conv1d
pattern: gather
signature: (Tensor x, Tensor weight, Tensor? bias=None, bool silu=False) -> Tensor
tensors:
  x: real[N, C, T]
  weight: real[C, K]
  bias: real[C]
  out: real[N, C, T]
requires:
  - K > 0
sums:
  total: "[N, C, T]"
specialize: {K: [2, 3, 4]}
dtypes: [bfloat16, float32, float64]
autocast: lower
description: A causal depthwise convolution, with a bias and SiLU
