"""Greyscale dilation as the maximum over unfolded windows."""

# Opsmith format 1
import torch
import torch.nn.functional as F


def reference(input, weight):
    _, R, S = weight.shape
    padded = F.pad(input, [(S - 1) // 2, S // 2, (R - 1) // 2, R // 2], value=-torch.inf)
    windows = padded.unfold(2, R, 1).unfold(3, S, 1)
    return (windows + weight[:, None, None]).amax((4, 5))


BENCHMARKS = [
    {"N": 8, "C": 32, "H": 128, "W": 128, "R": 5, "S": 5},
    {"N": 7, "C": 33, "H": 127, "W": 131, "R": 5, "S": 5},
]
