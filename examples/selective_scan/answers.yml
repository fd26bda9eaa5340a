op_name: selective_scan
pattern: scan
signature: >-
  (Tensor u, Tensor delta, Tensor A, Tensor B, Tensor C, Tensor? D=None, Tensor? z=None,
  Tensor? delta_bias=None, bool delta_softplus=False) -> (Tensor out, Tensor last_state)
states:
  h: {size: 16, final: last_state}
tensors:
  A: acc vector per_row
  B: vector
  C: vector
  D: acc per_row
  delta_bias: acc per_row
description: Mamba's selective scan
