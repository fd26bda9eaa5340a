# A correct op for test_planted_bugs.py to break. It sums sines over windows, and each plane.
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
