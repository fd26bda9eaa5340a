op_name: cross_entropy
pattern: rowwise
signature: (Tensor logits, Tensor target, int ignore_index=-100, float label_smoothing=0.0) -> Tensor
tensors:
  target: int64 per_row
  out: acc per_row
description: Cross entropy with no temporary of the logits' size
