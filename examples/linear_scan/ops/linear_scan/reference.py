# Opsmith format 1
import torch
from torch import Tensor


def reference(a: Tensor, b: Tensor, initial: Tensor | None) -> Tensor:
    a, b = torch.broadcast_tensors(a, b)
    h = a.new_zeros(()) if initial is None else initial
    states = []
    for gate, term in zip(a.unbind(1), b.unbind(1), strict=True):
        h = gate * h + term
        states.append(h)
    return torch.stack(states, 1).to(a.dtype)


def adjust(inputs):
    inputs.a = (inputs.a + 2).sigmoid()


BENCHMARKS = [
    {"a": (8, 4096, 2048), "initial": None},
    {"a": (1, 32768, 1024), "initial": None},
    {"a": (4, 1024, 512), "initial": None},
]
