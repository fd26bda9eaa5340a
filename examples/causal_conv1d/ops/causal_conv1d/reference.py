import torch.nn.functional as F
from torch import Tensor


def reference(x: Tensor, weight: Tensor, bias: Tensor | None, silu: bool) -> Tensor:
    channels, taps = weight.shape
    out = F.conv1d(x, weight[:, None], bias, padding=taps - 1, groups=channels)[..., : x.shape[2]]
    return F.silu(out) if silu else out


CASES = [{"N": 2, "C": 3, "T": 40, "K": 4, "silu": True}]

BENCHMARKS = [
    {"N": 8, "C": 4096, "T": 2048, "K": 4, "silu": True},
    {"N": 4, "C": 4096, "T": 2048, "K": 4, "bias": None},
]
