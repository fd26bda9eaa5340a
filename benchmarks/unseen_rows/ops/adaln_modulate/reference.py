"""DiT's `modulate(norm(x), shift, scale)`, for x of [B, T, D] and a condition of [B, 1, D]."""

# Opsmith format 1
import torch.nn.functional as F


def reference(x, shift, scale, eps):
    return F.layer_norm(x, x.shape[-1:], eps=eps) * (1 + scale) + shift


def adjust(inputs):
    inputs.eps = abs(inputs.eps)


CASES = [{"x": (3, 7, 72), "shift": (3, 1, 72), "scale": (3, 1, 72)}]

BENCHMARKS = [
    # DiT-XL/2 at 512 x 512
    {"x": (32, 1024, 1152), "shift": (32, 1, 1152), "scale": (32, 1, 1152)},
    {"x": (13, 1023, 1151), "shift": (13, 1, 1151), "scale": (13, 1, 1151)},
]
