# Opsmith format 1
import torch.nn.functional as F


def reference(x, radius):
    padded = F.pad(x, [radius, radius])
    return sum(padded[..., d : d + x.shape[-1]] for d in range(2 * radius + 1)) / 2
