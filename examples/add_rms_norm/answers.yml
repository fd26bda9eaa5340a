op_name: add_rms_norm
pattern: rowwise
signature: (Tensor x, Tensor residual, Tensor weight, float eps=1e-6) -> (Tensor out, Tensor total)
tensors:
  weight: acc
  out: like x
description: A residual connection and RMSNorm in one kernel
