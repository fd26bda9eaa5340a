# Opsmith format 1
import torch.nn.functional as F


def reference(x, weight, padding_l):
    B, C, T = x.shape
    _, A, K, _ = weight.shape
    padded = F.pad(x, [padding_l, K - 1 - padding_l]).reshape(B, A, C // A, T + K - 1)
    out = sum(padded[..., k : k + T] * weight[:, :, k, None] for k in range(K))
    return out.reshape(B, C, T)


BENCHMARKS = [
    {"B": 32, "C": 1024, "T": 512, "A": 16, "K": 15, "padding_l": 14},
    {"B": 31, "C": 1005, "T": 509, "A": 15, "K": 15, "padding_l": 14},
]
