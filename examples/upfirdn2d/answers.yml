op_name: upfirdn2d
pattern: gather
signature: (Tensor x, Tensor taps, int up=1, int down=1, int[4] padding=0) -> Tensor
tensors:
  x: real[N, C, H, W]
  taps: acc[FH, FW] nograd
  out: real[N, C, P, Q]
sizes:
  P: (H * up + padding[2] + padding[3] - FH) // down + 1
  Q: (W * up + padding[0] + padding[1] - FW) // down + 1
requires:
  - up > 0 and down > 0
  - FH > 0 and FW > 0
  - P > 0 and Q > 0
specialize:
  - {FH: 4, FW: 4, up: 1, down: [1, 2]}
  - {FH: 4, FW: 4, up: 2, down: 1}
dtypes: [bfloat16, float32, float64]
description: Upsamples, filters and downsamples an image, as in StyleGAN
