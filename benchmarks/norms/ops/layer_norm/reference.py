# Opsmith format 1
import torch
from torch import Tensor


def reference(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    centred = wide - wide.mean(-1, keepdim=True)
    out = centred * torch.rsqrt(centred.square().mean(-1, keepdim=True) + eps) * weight + bias
    return out.to(x.dtype)


def built_in(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return torch.layer_norm(x, weight.shape, weight, bias, eps)


PEERS = {"layer_norm": built_in}
BENCHMARKS = [
    {"x": (2**26 // n, n), "weight": (n,), "bias": (n,)} for n in (256, 1024, 4096, 32768)
]
