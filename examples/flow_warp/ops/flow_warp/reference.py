from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import Tensor


def reference(image: Tensor, flow: Tensor) -> Tensor:
    height, width = image.shape[2:]
    x = flow[:, 0] + torch.arange(width, device=flow.device)
    y = flow[:, 1] + torch.arange(height, device=flow.device)[:, None]
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return F.grid_sample(image, grid, align_corners=False)


def adjust(inputs: SimpleNamespace) -> None:
    # The gradient jumps at whole pixels, so stay off them, by a margin that bfloat16 keeps.
    inputs.flow = (16 * inputs.flow).floor().clamp(-64, 63) / 8 + 1 / 16


BENCHMARKS = [{"N": 8, "C": 64, "H": 192, "W": 256}, {"N": 4, "C": 3, "H": 256, "W": 448}]
