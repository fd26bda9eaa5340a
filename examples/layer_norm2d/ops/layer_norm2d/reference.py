# Opsmith format 1
import torch
import torch.nn.functional as F
from torch import Tensor


def reference(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    centred = wide - wide.mean(1, keepdim=True)
    out = centred * torch.rsqrt(centred.square().mean(1, keepdim=True) + eps) * weight + bias
    return out.to(x.dtype)


def built_in(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    scale, shift = (parameter.flatten().to(x.dtype) for parameter in (weight, bias))
    return F.layer_norm(x.movedim(1, -1), scale.shape, scale, shift, eps).movedim(-1, 1)


PEERS = {"layer_norm": built_in}
# ConvNeXt's four stages.
BENCHMARKS = [
    {"x": (64, channels, side, side), "weight": (channels, 1, 1), "bias": (channels, 1, 1)}
    for channels, side in [(96, 56), (192, 28), (384, 14), (768, 7)]
]
