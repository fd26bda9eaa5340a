op_name: layer_norm2d
pattern: rowwise
signature: (Tensor x, Tensor weight, Tensor bias, float eps=1e-6) -> Tensor
along: 1
tensors:
  weight: acc
  bias: acc
description: LayerNorm over the channels of an image
