from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor


def reference(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Tensor:
    return F.conv2d(input, weight, bias, stride, padding, dilation, groups)


CASES = [
    {"N": 1, "C": 1, "H": 1, "W": 3, "K": 1, "R": 1, "S": 1},
    {"C": 4, "H": 9, "W": 7, "K": 6, "R": 3, "S": 2, "stride": (2, 1), "padding": (0, 3)},
    {"C": 4, "H": 9, "W": 7, "K": 6, "R": 3, "S": 2, "dilation": (1, 2), "groups": 2},
]

# Layers of ResNet-50: channels in and out, image side, kernel side and stride.
LAYERS = [
    (3, 64, 224, 7, 2),
    (64, 64, 56, 3, 1),
    (64, 256, 56, 1, 1),
    (128, 128, 56, 3, 2),
    (512, 128, 28, 1, 1),
    (256, 256, 14, 3, 1),
    (1024, 2048, 14, 1, 2),
    (512, 512, 7, 3, 1),
]
BENCHMARKS = [
    dict(N=64, C=c, K=k, H=side, W=side, R=r, S=r, stride=stride, padding=r // 2, bias=None)
    for c, k, side, r, stride in LAYERS
]
