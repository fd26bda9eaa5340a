# Frozen: a user's files in format 1, which every later template must build unchanged.
# It holds an op of each pattern, and they share a header.
format: 1
op_name: gated
package_name: format1_ops
signature: (Tensor x, Tensor? bias=None, float gain=2.0) -> Tensor
dtypes: [float16, float64]
more_ops:
  blur:
    pattern: gather
    signature: (Tensor x, int radius=1) -> Tensor
    tensors: {x: "real[..., W]", out: "real[..., W]"}
    dtypes: float64
  deposit:
    pattern: scatter
    signature: (Tensor x, int width=2) -> Tensor
    tensors: {x: "real[N, W]", out: "real[N, Q]"}
    sizes: {Q: "cdiv(W, width)"}
    requires: [width > 0]
    dtypes: float64
  cumulate:
    pattern: custom
    signature: (Tensor x) -> Tensor
    tensors: {x: "real[N, W]", out: "real[N, W]"}
    dtypes: float64
