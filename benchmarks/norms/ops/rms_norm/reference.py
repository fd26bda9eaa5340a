# Opsmith format 1
import torch
from torch import Tensor


def reference(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps) * weight).to(x.dtype)


PEERS = {"rms_norm": lambda x, weight, eps: torch.rms_norm(x, weight.shape, weight, eps)}
BENCHMARKS = [{"x": (2**26 // n, n), "weight": (n,)} for n in (256, 1024, 4096, 32768)]
