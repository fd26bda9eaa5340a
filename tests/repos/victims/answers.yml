# Correct ops for test_planted_bugs.py to break. The first sums sines over windows, and each plane.
op_name: pool
package_name: victims_ops
pattern: custom
signature: (Tensor x, int stride=1, int padding=1) -> (Tensor out, Tensor total)
kernel: contiguous
layout: NHWC
tensors:
  x: real[N, C, H, W]
  out: real[N, C, H, Q]
  total: real[N, C]
sizes:
  Q: (W + 2 * padding - 2) // stride + 1
requires:
  - stride > 0 and padding > 0
dtypes: [bfloat16, float32, float64]
more_ops:
  wave:
    signature: (Tensor x, Tensor rate, float shift=0.0) -> Tensor
    dtypes: [float16, float32]
  norm:
    pattern: rowwise
    signature: (Tensor x, Tensor weight, float shift=1.0) -> Tensor
    along: 1
    dtypes: float32
  echo:
    pattern: scan
    signature: (Tensor x, Tensor gate, Tensor? before=None) -> (Tensor out, Tensor after)
    along: 1
    states: {h: {initial: before, final: after}}
    dtypes: float32
  decay: {signature: (Tensor x) -> Tensor, dtypes: float64}
  warp:
    pattern: gather
    signature: (Tensor image, Tensor flow) -> Tensor
    tensors: {image: "[N, C, H, W]", flow: "[N, 2, H, W]", out: "[N, C, H, W]"}
    dtypes: [bfloat16, float32]
  scaled:
    pattern: gather
    signature: (Tensor x, float factor=3.0) -> Tensor
    tensors: {x: "[N]", out: "[N]"}
    dtypes: float32
