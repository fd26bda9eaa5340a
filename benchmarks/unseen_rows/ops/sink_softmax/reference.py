"""gpt-oss's eager attention weights, for scores of [B, H, Q, K] and sinks of [H, 1, 1]."""

# Opsmith format 1
import torch


def reference(scores, sink, scale):
    logits = torch.cat([scores * scale, sink.expand(*scores.shape[:-1], 1)], -1)
    return logits.softmax(-1)[..., :-1]


CASES = [{"scores": (2, 3, 5, 37), "sink": (3, 1, 1), "scale": 0.125}]

BENCHMARKS = [
    # gpt-oss has 64 heads of 64 channels
    {"scores": (1, 64, 1024, 1024), "sink": (64, 1, 1), "scale": 0.125},
    {"scores": (3, 13, 777, 777), "sink": (13, 1, 1), "scale": 0.125},
]
