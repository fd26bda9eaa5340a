format: 1
package_name: unseen_ops
op_name: joint_bilateral
pattern: gather
signature: (Tensor input, Tensor guide, int radius=2, float sigma_color=1.0, float sigma_space=1.5) -> Tensor
dtypes: [float32, float64]
tensors:
  input: real[N, C, H, W]
  guide: real[N, 3, H, W]
  out: real[N, C, H, W]
sums:
  total: "[N, C, H, W]"
  weight: "[N, 1, H, W]"
requires:
  - radius >= 0
  - radius < H
  - radius < W
more_ops:
  dilation2d:
    pattern: gather
    signature: (Tensor input, Tensor weight) -> Tensor
    dtypes: [float32, float64]
    tensors:
      input: real[N, C, H, W]
      weight: real[C, R, S]
      out: real[N, C, H, W] max
    requires:
      - R > 0 and S > 0
      - H > 0 and W > 0
  resize_bicubic:
    pattern: gather
    signature: (Tensor input, SymInt height, SymInt width) -> Tensor
    dtypes: [float32, float64]
    tensors:
      input: real[N, C, H, W]
      out: real[N, C, height, width]
    requires:
      - C > 0 and H > 0 and W > 0
      - height > 0 and width > 0
  bilateral_slice:
    pattern: gather
    signature: (Tensor image, Tensor guide, Tensor grid) -> Tensor
    dtypes: [float32, float64]
    tensors:
      image: real[N, C, H, W]
      guide: real[N, H, W]
      grid: real[N, C * (C + 1), D, GH, GW]
      out: real[N, C, H, W]
    requires:
      - D > 0 and GH > 0 and GW > 0
  hash_grid:
    pattern: gather
    signature: (Tensor points, Tensor table, Tensor resolution) -> Tensor
    dtypes: [float32, float64]
    tensors:
      points: real[P, 3]
      table: real[L, T, F]
      resolution: int64[L]
      out: real[P, L, F]
    requires:
      - T > 0
  edge_dot:
    pattern: gather
    signature: (Tensor query, Tensor key, Tensor source, Tensor target) -> Tensor
    dtypes: [float32, float64]
    tensors:
      query: real[V, H, D]
      key: real[V, H, D]
      source: int64[E]
      target: int64[E]
      out: real[E, H]
    requires:
      - V > 0
  nbody:
    pattern: gather
    signature: (Tensor position, Tensor mass, float softening=0.1) -> Tensor
    dtypes: [float32, float64]
    tensors:
      position: real[N, 3]
      mass: real[N]
      out: real[N, 3]
  particle_to_grid:
    pattern: scatter
    signature: (Tensor position, Tensor velocity, Tensor mass, int cells, float eps=1e-3) -> Tensor
    dtypes: [float32, float64]
    over: mass
    tensors:
      position: real[P, 3]
      velocity: real[P, 3]
      mass: real[P]
      out: real[cells, cells, cells, 3]
    sums:
      momentum: "[cells, cells, cells, 3]"
      node_mass: "[cells, cells, cells]"
    requires:
      - cells > 0
