import torch
from torch import Tensor


def reference(gate: Tensor, up: Tensor) -> Tensor:
    return torch.nn.functional.silu(gate) * up


BENCHMARKS = [{"gate": (8192, 8192)}, {"gate": (256, 4096)}]
