op_name: correlation
pattern: gather
signature: >-
  (Tensor input1, Tensor input2, int pad_size=20, int kernel_size=1, int max_displacement=20,
  int stride1=1, int stride2=2, int corr_multiply=1) -> Tensor
tensors:
  input1: real[N, C, H, W]
  input2: real[N, C, H, W]
  out: real[N, D * D, P, Q]
sizes:
  D: 2 * (max_displacement // stride2) + 1
  border: max_displacement + kernel_size // 2
  P: cdiv(H + 2 * (pad_size - border), stride1)
  Q: cdiv(W + 2 * (pad_size - border), stride1)
requires:
  - kernel_size > 0 and kernel_size % 2 == 1
  - corr_multiply == 1
  - stride1 > 0 and stride2 > 0
  - pad_size >= 0 and max_displacement >= 0
  - C > 0
specialize: {kernel_size: 1, stride1: 1, stride2: [1, 2]}
description: FlowNet's cost volume
