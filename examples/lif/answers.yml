op_name: lif
pattern: scan
signature: (Tensor x, float tau=2.0, float threshold=1.0) -> Tensor
along: 0
states: [v]
description: A leaky integrate-and-fire neuron
