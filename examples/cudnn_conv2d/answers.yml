op_name: cudnn_conv2d
pattern: custom
aten: true
signature: >-
  (Tensor input, Tensor weight, Tensor? bias=None,
  int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1) -> Tensor
tensors:
  input: real[N, C, H, W]
  weight: real[K, C // groups, R, S]
  bias: real[K]
  out: real[N, K, P, Q]
sizes:
  P: (H + 2 * padding[0] - dilation[0] * (R - 1) - 1) // stride[0] + 1
  Q: (W + 2 * padding[1] - dilation[1] * (S - 1) - 1) // stride[1] + 1
requires:
  - groups > 0 and C % groups == 0 and K % groups == 0
  - stride[0] > 0 and stride[1] > 0
  - dilation[0] > 0 and dilation[1] > 0
  - padding[0] >= 0 and padding[1] >= 0
  - R > 0 and S > 0
  - P > 0 and Q > 0
autocast: lower
description: A convolution through ATen, and so through cuDNN
