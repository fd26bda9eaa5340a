package_name: rows_ops
op_name: softmax
pattern: rowwise
signature: (Tensor x, int dim=-1, bool logs=False) -> Tensor
along: dim
more_ops:
  extremes:
    pattern: rowwise
    signature: (Tensor x) -> (Tensor high, Tensor low, Tensor first, Tensor soft, Tensor weights)
    along: 0
    tensors: {high: per_row, low: keepdim, first: int64 per_row, soft: per_row}
    dtypes: [float32, float64]
  group_norm:
    pattern: rowwise
    signature: (Tensor x, Tensor weight, Tensor? gain=None, *, bool centred=True) -> (Tensor out, Tensor mean)
    along: [2, 3]
    tensors: {gain: per_row, out: bfloat16, mean: acc per_row}
  huber:
    pattern: rowwise
    signature: (Tensor x, Tensor target, Tensor mask, float delta=1.0) -> Tensor
    along: all
    tensors: {mask: bool, out: per_row}
    dtypes: [float32, float64]
  # Mistakes that show only at run time.
  misuse:
    pattern: rowwise
    signature: (Tensor x, int mistake=0) -> Tensor
    tensors: {x: nograd, out: per_row}
    dtypes: [float32]
  # On a GPU, rowwise ops have a division of their own.
  divide:
    pattern: rowwise
    signature: (Tensor a, Tensor b) -> Tensor
    tensors: {a: nograd, b: nograd, out: nograd}
    dtypes: [float32]
  # Its files are the starters.
  starter:
    pattern: rowwise
    signature: (Tensor x, Tensor? y, Tensor shift, Tensor k, float a=0.5) -> (Tensor out, Tensor mid, Tensor sign)
    along: [-3, -2]
    tensors: {shift: per_row, k: int32 keepdim, mid: keepdim, sign: bool}
    dtypes: [float64]
