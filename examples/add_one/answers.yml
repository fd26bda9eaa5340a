op_name: add_one
pattern: custom
signature: (Tensor input) -> Tensor
description: input + 1, as the smallest hand-written kernel
