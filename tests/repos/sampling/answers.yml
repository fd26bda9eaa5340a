# sample() and splat() along one, two and three axes, with each kind of padding.
op_name: line
package_name: sampling_ops
pattern: gather
signature: (Tensor signal, Tensor times, bool clip=False)
tensors: {signal: "[N, L, C]", times: "[N, P]", out: "[N, P, C]"}
requires: L >= 1
dtypes: [float32, float64]
more_ops:
  volume:
    pattern: gather
    signature: (Tensor voxels, Tensor points, Tensor weights, bool clip=False)
    tensors: {voxels: "[N, C, D, H, W]", points: "[N, P, 3]", weights: "[N, P]", out: "[N, C, P]"}
    requires: D >= 1 and H >= 1 and W >= 1
    dtypes: [float32, float64]
  levels:
    pattern: gather
    signature: (Tensor value, Tensor shapes, Tensor starts, Tensor points, bool clip=False)
    tensors:
      value: real[N, S, C]
      shapes: int64[L, 2]
      starts: int64[L]
      points: real[N, P, 2]
      out: real[N, P, C]
    requires: L >= 1 and S >= L
    dtypes: [float32, float64]
  voxelize:
    pattern: scatter
    signature: (Tensor features, Tensor points, int[3] grid=[3, 4, 2])
    tensors: {features: "[P, C]", points: "[P, 3]", out: "[D, H, W, C]"}
    sizes: {D: "grid[0]", H: "grid[1]", W: "grid[2]"}
    requires: D >= 1 and H >= 1 and W >= 1
    dtypes: [float32, float64]
  paint:
    pattern: scatter
    signature: (Tensor features, Tensor times, int start=2, int length=3)
    tensors: {features: "[P, C]", times: "[P]", out: "[C, 16]"}
    requires: length >= 1
    dtypes: [float32, float64]
  fixed:
    pattern: gather
    signature: (Tensor x)
    tensors: {x: "[N, L]", out: "[N]"}
    requires: L >= 4
    dtypes: [float32, float64]
