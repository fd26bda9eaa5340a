"""Group norm followed by SiLU, as in diffusion U-Nets."""

# Opsmith format 1
import torch
import torch.nn.functional as F


def reference(x, weight, bias, eps):
    var, mean = torch.var_mean(x, dim=(-2, -1), correction=0, keepdim=True)
    y = (x - mean) * torch.rsqrt(var + eps)
    if weight is not None:
        y = y * weight
    if bias is not None:
        y = y + bias
    return F.silu(y)


BENCHMARKS = [
    {"x": (8, 32, 10, 4096), "weight": (32, 10, 1), "bias": (32, 10, 1)},
    {"x": (3, 7, 5, 1369), "weight": (7, 5, 1), "bias": (7, 5, 1)},
]
