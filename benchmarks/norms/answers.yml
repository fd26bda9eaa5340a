package_name: norms_ops
op_name: rms_norm
pattern: rowwise
signature: (Tensor x, Tensor weight, float eps=1e-6) -> Tensor
dtypes: [bfloat16, float32]
more_ops:
  layer_norm:
    pattern: rowwise
    signature: (Tensor x, Tensor weight, Tensor bias, float eps=1e-6) -> Tensor
    dtypes: [bfloat16, float32]
  softmax:
    pattern: rowwise
    signature: (Tensor x) -> Tensor
    dtypes: [bfloat16, float32]
