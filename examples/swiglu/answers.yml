op_name: swiglu
signature: (Tensor gate, Tensor up) -> Tensor
description: The SwiGLU activation, silu(gate)·up
