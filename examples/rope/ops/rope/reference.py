import torch
from torch import Tensor


def reference(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    rotated = torch.cat([-second, first], -1)
    return (x * cos.detach()[:, None] + rotated * sin.detach()[:, None]).to(x.dtype)


BENCHMARKS = [{"B": 4, "T": 2048, "H": 32, "D": 128}]
