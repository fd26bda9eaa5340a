from types import SimpleNamespace

import torch
from torch import Tensor


def reference(x: Tensor, alpha: Tensor, eps: float) -> Tensor:
    return x + torch.sin(alpha * x).square() / (alpha + eps)


def adjust(inputs: SimpleNamespace) -> None:
    inputs.alpha = inputs.alpha.abs() + 0.25  # a frequency, which the op divides by


CASES = [{"x": (4, 6, 1000), "alpha": (6, 1)}]

BENCHMARKS = [
    {"x": (32, 128, 128, 128), "alpha": (128, 1, 1)},
    {"x": (4, 64, 4096), "alpha": (64, 1)},
]
