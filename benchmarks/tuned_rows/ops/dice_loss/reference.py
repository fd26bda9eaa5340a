"""Soft Dice loss from logits, over the whole batch."""

# Opsmith format 1
import torch


def reference(logits, target, smooth, squared):
    p = torch.sigmoid(logits)
    size = (p * p + target * target).sum() if squared else (p + target).sum()
    return 1 - (2 * (p * target).sum() + smooth) / (size + smooth)


def adjust(inputs):  # soft labels
    inputs.target = inputs.target.sigmoid()


BENCHMARKS = [
    {"logits": (16, 4, 512, 512), "target": (16, 4, 512, 512)},
    {"logits": (3, 1, 155, 241), "target": (3, 1, 155, 241)},
]
