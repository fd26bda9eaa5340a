op_name: softsplat
pattern: scatter
signature: (Tensor input, Tensor flow) -> Tensor
layout: NHWC
tensors:
  input: real[N, C, H, W]
  flow: real[N, 2, H, W]
  out: real[N, C, H, W]
description: Adds each pixel, with bilinear weights, where an optical flow takes it
