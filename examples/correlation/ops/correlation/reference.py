import torch
import torch.nn.functional as F
from torch import Tensor


def reference(
    input1: Tensor,
    input2: Tensor,
    pad_size: int,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    corr_multiply: int,
) -> Tensor:
    first, second = (F.pad(x, [pad_size] * 4) for x in (input1, input2))
    height, width = (size - 2 * max_displacement for size in first.shape[2:])

    def window(x: Tensor, dy: int, dx: int) -> Tensor:
        top, left = max_displacement + dy, max_displacement + dx
        return x[:, :, top : top + height, left : left + width]

    reach = max_displacement // stride2 * stride2
    shifts = range(-reach, reach + 1, stride2)
    centre = window(first, 0, 0)
    products = [(centre * window(second, dy, dx)).mean(1) for dy in shifts for dx in shifts]
    return F.avg_pool2d(torch.stack(products, 1), kernel_size, stride1)


def compilable(
    input1: Tensor,
    input2: Tensor,
    pad_size: int,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    corr_multiply: int,
) -> Tensor:
    """All shifts in one product, which torch.compile fuses and eager PyTorch would store whole."""
    first = F.pad(input1, [pad_size - max_displacement] * 4)
    second = F.pad(input2, [pad_size - max_displacement % stride2] * 4)
    windows = second.unfold(2, first.shape[2], stride2).unfold(3, first.shape[3], stride2)
    products = (first[:, :, None, None] * windows).mean(1).flatten(1, 2)
    if kernel_size == 1:
        return products[..., ::stride1, ::stride1]
    return F.avg_pool2d(products, kernel_size, stride1)


SMALL = {"N": 2, "C": 3, "H": 9, "W": 11}
CASES = [
    {**SMALL, "pad_size": 2, "max_displacement": 2, "stride2": 1},
    {**SMALL, "pad_size": 4, "max_displacement": 3, "kernel_size": 3, "stride1": 2},
    {**SMALL, "pad_size": 0, "max_displacement": 1, "kernel_size": 5, "stride1": 3, "stride2": 1},
    # Several tiles of the fast path, with each width of band.
    {**SMALL, "C": 43, "W": 75, "pad_size": 6, "max_displacement": 6, "stride1": 2},
    {**SMALL, "C": 9, "W": 37, "pad_size": 9, "max_displacement": 6, "stride2": 1},
    {**SMALL, "H": 15, "W": 50, "pad_size": 3, "max_displacement": 8, "stride1": 2, "stride2": 4},
    {**SMALL, "N": 1, "C": 70, "H": 4, "W": 70},
]

NEAR = {"pad_size": 4, "max_displacement": 4, "stride2": 1}
BENCHMARKS = [
    {"N": 8, "C": 256, "H": 48, "W": 64},
    {"N": 8, "C": 32, "H": 80, "W": 112, **NEAR},
    {"N": 8, "C": 96, "H": 20, "W": 28, **NEAR},
]
