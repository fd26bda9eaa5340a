# Starters for declarations at the edges of what is allowed.
op_name: integers
package_name: edges_ops
signature: (Tensor mask, Tensor count, SymInt[2] size, bool training=False)
tensors: {mask: bool, count: int64}
more_ops:
  late:
    signature: (Tensor? first, Tensor scale) -> (Tensor low, Tensor high)
    tensors: {scale: acc, high: acc}
    dtypes: float64
  total:
    pattern: gather
    signature: (Tensor x, Tensor? extra=None, float? weight=None)
    tensors: {x: "[N, N]", extra: "[M]", out: "[]"}
    dtypes: float64
  volume:
    pattern: scatter
    layout: NHWC
    tensors: {x0: "[N, C, D, H, W]", out: "[N, C, D, H, W]"}
    dtypes: float32
