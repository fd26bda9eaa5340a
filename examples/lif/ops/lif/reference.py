# Opsmith format 1
import torch
from torch import Tensor


def reference(x: Tensor, tau: float, threshold: float) -> Tensor:
    v, spikes = 0.0, []
    for current in x:
        h = v + (current - v) / tau
        soft = torch.sigmoid(4 * (h - threshold))
        spike = (h >= threshold) + (soft - soft.detach()).nan_to_num()
        v = h * (1 - spike)
        spikes.append(spike)
    return torch.stack(spikes)


def adjust(inputs):
    """Enough current that it spikes often."""
    inputs.x = inputs.x + 1


BENCHMARKS = [{"x": (16, 2**22)}, {"x": (100, 32, 512)}]
