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

BENCHMARKS = [{"N": 8, "C": 32, "H": 28, "W": 28, "K": 32, "R": 3, "S": 3, "padding": 1}]
