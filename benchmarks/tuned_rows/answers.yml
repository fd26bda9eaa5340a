op_name: group_norm_silu
pattern: rowwise
signature: (Tensor x, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> Tensor
kernel: strided
layout: auto
along:
- -2
- -1
dtypes:
- float32
autocast: promote
more_ops:
  masked_softmax:
    pattern: rowwise
    signature: (Tensor scores, Tensor? mask=None, float scale=1.0) -> Tensor
    tensors:
      mask: bool
    dtypes:
    - bfloat16
    - float32
    - float64
  js_div:
    pattern: rowwise
    signature: (Tensor student, Tensor teacher, float beta=0.5, float temperature=1.0) -> Tensor
    tensors:
      out: acc per_row
    dtypes:
    - float32
  cosine_similarity:
    pattern: rowwise
    signature: (Tensor x1, Tensor x2, int dim=1, float eps=1e-8) -> Tensor
    along: dim
    tensors:
      out: per_row
    dtypes:
    - float32
  dice_loss:
    pattern: rowwise
    signature: (Tensor logits, Tensor target, float smooth=1.0, bool squared=False) -> Tensor
    along: all
    tensors:
      out: acc per_row
    dtypes:
    - float32
package_name: tuned_rows_ops
description: Custom PyTorch operators
