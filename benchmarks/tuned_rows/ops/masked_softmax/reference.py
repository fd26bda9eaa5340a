"""Scaled, masked attention softmax. A fully masked row gives zeros."""

# Opsmith format 1
import torch


def reference(scores, mask, scale):
    z = scores * scale
    if mask is None:
        return torch.softmax(z, -1)
    return torch.softmax(z.masked_fill(mask, float("-inf")), -1).masked_fill(mask, 0.0)


BENCHMARKS = [
    {"scores": (8, 16, 512, 512), "mask": (8, 1, 512, 512), "scale": 0.125},
    {"scores": (5, 12, 197, 197), "mask": (5, 1, 1, 197), "scale": 0.125},
]
