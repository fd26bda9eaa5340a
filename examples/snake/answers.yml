op_name: snake
signature: (Tensor x, Tensor alpha, float eps=1e-9) -> Tensor
description: The Snake activation, x + sin²(alpha·x) / (alpha + eps)
