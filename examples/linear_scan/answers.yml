op_name: linear_scan
pattern: scan
signature: (Tensor a, Tensor b, Tensor? initial=None) -> Tensor
along: 1
states:
  h: {initial: initial}
description: A gated linear recurrence
