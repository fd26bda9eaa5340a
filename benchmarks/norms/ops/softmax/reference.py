# Opsmith format 1
from torch import Tensor


def reference(x: Tensor) -> Tensor:
    return x.softmax(-1)


BENCHMARKS = [{"x": (2**26 // n, n)} for n in (256, 1024, 4096, 32768)]
