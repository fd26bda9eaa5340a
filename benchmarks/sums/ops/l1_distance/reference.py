# Opsmith format 1
from torch import Tensor


def reference(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, None] - b).abs().sum(-1)


BENCHMARKS = [{"N": 2048, "M": 2048, "D": 256}]
