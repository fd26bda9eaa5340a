"""Cosine similarity."""

# Opsmith format 1
import torch.nn.functional as F


def reference(x1, x2, dim, eps):
    return F.cosine_similarity(x1, x2, dim, eps)


BENCHMARKS = [
    {"x1": (32768, 768), "x2": (32768, 768), "dim": 1},
    {"x1": (5, 67, 57, 61), "x2": (5, 67, 57, 61), "dim": 1},
]
