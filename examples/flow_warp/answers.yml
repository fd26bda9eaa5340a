op_name: flow_warp
pattern: gather
signature: (Tensor image, Tensor flow) -> Tensor
kernel: contiguous
layout: NHWC
tensors:
  image: real[N, C, H, W]
  flow: real[N, 2, H, W]
  out: real[N, C, H, W]
description: Samples an image bilinearly along an optical flow
