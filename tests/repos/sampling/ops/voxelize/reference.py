from itertools import product

import torch


def reference(features, points, grid):
    sizes = torch.tensor(grid, device=points.device)
    z, y, x = points.unbind(1)
    points = torch.stack([z, y.clamp(0, grid[1] - 1), x], 1)
    # A point with a NaN coordinate lands at the origin, with a NaN weight.
    lost = points.isnan().any(1, keepdim=True)
    features, below = features * torch.where(lost, torch.nan, 1), points.floor().where(~lost, 0)
    out = features.new_zeros(*grid, features.shape[1])
    for corner in product((0, 1), repeat=3):
        step = torch.tensor(corner, device=points.device)
        pixel = below.long() + step
        wz, wy, wx = torch.where(step == 1, points - below, 1 - (points - below)).split(1, 1)
        inside = ((pixel >= 0) & (pixel < sizes)).all(1, keepdim=True)
        terms = torch.where(inside, features * wz * wy * wx, 0)
        out = out.index_put(pixel.where(inside, 0).unbind(1), terms, accumulate=True)
    return out


def adjust(inputs):
    # The gradient jumps at whole pixels, so stay off them.
    inputs.points = (8 * inputs.points).floor() / 8 + 17 / 16
