# Opsmith format 1
import torch
from torch import Tensor


def reference(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    total = x + residual
    wide = total.to(torch.promote_types(total.dtype, torch.float32))
    out = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps) * weight
    return out.to(x.dtype), total


def built_in(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    total = x + residual
    return torch.rms_norm(total, weight.shape, weight.to(total.dtype), eps), total


PEERS = {"rms_norm": built_in}
BENCHMARKS = [
    {"x": (16384, 4096), "weight": (4096,)},
    {"x": (1024, 1024), "weight": (1024,)},
]
