# Ops from real models, with the references that their authors would write. They have inputs that
# must agree with each other, steps and kinks, and a result that is rounded halfway.
op_name: deform_attn
package_name: structured_ops
pattern: gather
signature: (Tensor value, Tensor level_shapes, Tensor level_starts, Tensor locations, Tensor weights)
tensors:
  value: real[N, S, M, D]
  level_shapes: int64[L, 2]
  level_starts: int64[L]
  locations: acc[N, Q, M, L, P, 2]
  weights: acc[N, Q, M, L, P]
  out: real[N, Q, M * D]
requires: L >= 1 and S >= L
dtypes: [bfloat16, float64]
more_ops:
  upfirdn2d:
    pattern: gather
    signature: >-
      (Tensor x, Tensor taps, int[2] up=1, int[2] down=1, int[4] padding=0, bool flip=False,
      float gain=1) -> Tensor
    tensors:
      x: real[N, C, H, W]
      taps: acc[R, S] nograd
      out: real[N, C, P, Q]
    sizes:
      P: (H * up[1] + padding[2] + padding[3] - R) // down[1] + 1
      Q: (W * up[0] + padding[0] + padding[1] - S) // down[0] + 1
    requires:
      - up[0] >= 1 and up[1] >= 1 and down[0] >= 1 and down[1] >= 1
      - R >= 1 and S >= 1
      - P >= 1 and Q >= 1
    dtypes: float32
  hash_grid:
    pattern: gather
    signature: (Tensor points, Tensor table, int coarsest=15) -> Tensor
    tensors:
      points: real[N, 2]
      table: real[L, T, F]
      out: real[N, L, F]
    requires: T > 0
    dtypes: float32
  add_norm:
    pattern: custom
    signature: (Tensor x, Tensor residual, Tensor weight, float eps=1e-5) -> (Tensor out, Tensor total)
    tensors:
      x: real[..., C]
      residual: real[..., C]
      weight: real[C]
      out: real[..., C]
      total: real[..., C] saved
      scale: acc[...] hidden
    requires: C > 0
    dtypes: [bfloat16, float32]
  segment_sum:
    pattern: gather
    signature: (Tensor values, Tensor offsets) -> Tensor
    tensors:
      values: real[N, C]
      offsets: int64[B]
      out: real[B - 1, C]
    dtypes: float64
