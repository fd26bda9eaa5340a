"""HDRNet's slice with a 3-D grid_sample, and then the affine map of each pixel."""

# Opsmith format 1
import torch
import torch.nn.functional as F


def centres(size, like):
    return (2 * torch.arange(size, device=like.device, dtype=like.dtype) + 1) / size - 1


def reference(image, guide, grid):
    N, C, H, W = image.shape
    x = centres(W, guide).expand(N, H, W)
    y = centres(H, guide)[:, None].expand(N, H, W)
    places = torch.stack([x, y, 2 * guide - 1], dim=3)[:, None]
    maps = F.grid_sample(grid, places, padding_mode="border", align_corners=False)
    matrix, offset = maps.reshape(N, C, C + 1, H, W).split([C, 1], dim=2)
    # grid_sample's border hides a NaN coordinate.
    return (matrix * image[:, None]).sum(2) + offset.squeeze(2) + 0 * guide.detach()[:, None]


def adjust(inputs):
    inputs.guide = inputs.guide.sigmoid()


BENCHMARKS = [
    {"N": 4, "C": 3, "H": 512, "W": 512, "D": 8, "GH": 16, "GW": 16},
    {"N": 3, "C": 3, "H": 481, "W": 641, "D": 7, "GH": 15, "GW": 17},
]
