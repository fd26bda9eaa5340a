"""The ways in which the tensors of a timed call may lie in memory."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from harness.layouts import channels_last, constant

Move = Callable[[Tensor], Tensor]


def transposed(x: Tensor) -> Tensor:
    return x.mT.contiguous().mT if x.dim() > 1 else x


def half_of_each_row(x: Tensor) -> Tensor:
    return torch.cat([x, x], -1).chunk(2, -1)[1] if x.dim() else x


def other_order(x: Tensor) -> Tensor:
    return channels_last(x) if x.dim() in (4, 5) else transposed(x)


@dataclass
class Arrangement:
    first: Move = Tensor.contiguous
    others: Move = Tensor.contiguous
    gradients: Move = Tensor.detach  # which leaves each in its output's order


ARRANGEMENTS = {
    "NCHW": Arrangement(),
    "NHWC": Arrangement(channels_last, channels_last),
    "transposed": Arrangement(transposed, transposed, Tensor.contiguous),
    "sliced": Arrangement(half_of_each_row, half_of_each_row),
    "mixed": Arrangement(other_order, gradients=Tensor.contiguous),
    "sum": Arrangement(gradients=constant),
}
