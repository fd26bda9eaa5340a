from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def reference(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    batch, _, heads, _ = value.shape
    # Each head of each example is an image of its own.
    images = value.to(locations.dtype).permute(0, 2, 3, 1).flatten(0, 1)
    grids = 2 * locations.transpose(1, 2).flatten(0, 1) - 1
    samples = []
    for level, (height, width) in enumerate(shapes.tolist()):
        image = images.narrow(2, int(starts[level]), height * width).unflatten(2, (height, width))
        samples.append(F.grid_sample(image, grids[:, :, level], align_corners=False))
    out = (torch.stack(samples, 3) * weights.transpose(1, 2).flatten(0, 1)[:, None]).sum((3, 4))
    return out.unflatten(0, (batch, heads)).permute(0, 3, 1, 2).to(value.dtype)


PYRAMID = [(100, 167), (50, 84), (25, 42), (13, 21)]
QUERIES = sum(height * width for height, width in PYRAMID)


def near_own_pixel(case: SimpleNamespace, shapes: Tensor) -> Tensor:
    """As in an encoder: each pixel is a query, and samples within a few pixels of itself."""
    centres = [
        torch.cartesian_prod(*((torch.arange(size) + 0.5) / size for size in shape)).flip(1)
        for shape in PYRAMID
    ]
    offsets = 2 * torch.randn(case.N, case.Q, case.M, case.L, case.P, 2)
    return torch.cat(centres)[:, None, None, None] + offsets / shapes.flip(1)[:, None]


def build_case(case: SimpleNamespace) -> dict[str, Any] | None:
    if case.L > 9:  # the reference loops over the images
        return None
    is_encoder = (QUERIES, len(PYRAMID)) == (case.Q, case.L)
    shapes = torch.tensor(PYRAMID) if is_encoder else torch.randint(1, 7, (case.L, 2))
    areas = shapes.prod(1)
    built = {"S": int(areas.sum()), "shapes": shapes, "starts": areas.cumsum(0) - areas}
    return built | ({"locations": near_own_pixel(case, shapes)} if is_encoder else {})


def adjust(inputs: SimpleNamespace) -> None:
    inputs.locations = 0.5 + 0.3 * inputs.locations  # so that most points lie inside


BENCHMARKS = [{"N": 2, "Q": QUERIES, "M": 8, "D": 32, "L": 4, "P": 4}]
