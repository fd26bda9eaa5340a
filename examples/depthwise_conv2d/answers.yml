op_name: depthwise_conv2d
pattern: gather
signature: (Tensor x, Tensor weight) -> Tensor
tensors:
  x: real[N, C, H, W]
  weight: real[C, R, S]
  out: real[N, C, H, W]
requires:
  - R % 2 == 1 and S % 2 == 1
specialize: [{R: 3, S: 3}, {R: 5, S: 5}, {R: 7, S: 7}]
dtypes: [bfloat16, float32, float64]
autocast: lower
description: A depthwise convolution that keeps the image's size
