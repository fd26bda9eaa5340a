from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor


def reference(x: Tensor, taps: Tensor, up: int, down: int, padding: Sequence[int]) -> Tensor:
    batch, channels, height, width = x.shape
    if up > 1:
        x = F.pad(x[:, :, :, None, :, None], [0, up - 1, 0, 0, 0, up - 1])
        x = x.reshape(batch, channels, height * up, width * up)
    weight = taps.detach().flip(0, 1).to(x.dtype).expand(channels, 1, -1, -1)
    return F.conv2d(F.pad(x, list(padding)), weight, stride=down, groups=channels)


TAPS = {"FH": 4, "FW": 4}
CASES = [
    {"N": 2, "C": 3, "H": 17, "W": 17, **TAPS, "padding": 1},
    {"N": 2, "C": 3, "H": 16, "W": 32, **TAPS, "down": 2, "padding": 1},
    {"N": 2, "C": 3, "H": 8, "W": 16, **TAPS, "up": 2, "padding": (2, 1, 2, 1)},
    {"N": 1, "C": 2, "H": 7, "W": 9, **TAPS, "up": 3, "down": 2, "padding": (-2, 5, 3, -1)},
]

BENCHMARKS = [
    {"N": 16, "C": 128, "H": 257, "W": 257, **TAPS, "padding": 1},
    {"N": 16, "C": 128, "H": 256, "W": 256, **TAPS, "down": 2, "padding": 1},
]
