from types import SimpleNamespace

import torch
from torch import Tensor


def reference(input: Tensor, flow: Tensor) -> Tensor:
    height, width = input.shape[2:]
    x = flow[:, :1] + torch.arange(width, device=flow.device)
    y = flow[:, 1:] + torch.arange(height, device=flow.device)[:, None]
    # A pixel with a NaN flow lands at the origin, with a NaN weight.
    lost = x.isnan() | y.isnan()
    input, x, y = input * torch.where(lost, torch.nan, 1), x.where(~lost, 0), y.where(~lost, 0)
    out = torch.zeros_like(input).flatten(2)
    for row, down in ((y.floor(), 1 - y % 1), (y.floor() + 1, y % 1)):
        for column, right in ((x.floor(), 1 - x % 1), (x.floor() + 1, x % 1)):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            index = torch.where(inside, row.long() * width + column.long(), 0).expand_as(input)
            values = torch.where(inside, input * (down * right), 0)
            out = out.scatter_add(2, index.flatten(2), values.flatten(2))
    return out.view(input.shape)


def adjust(inputs: SimpleNamespace) -> None:
    # The gradient jumps at whole pixels, so stay off them, by a margin that bfloat16 keeps.
    inputs.flow = (16 * inputs.flow).floor().clamp(-64, 63) / 8 + 1 / 16


BENCHMARKS = [{"N": 8, "C": 64, "H": 192, "W": 256}, {"N": 4, "C": 3, "H": 256, "W": 448}]
