# Opsmith format 1
import math

import torch


def reference(depth, features, cell, grid_size):
    B, C, cells = depth.shape[0], features.shape[4], grid_size * grid_size
    lifted = (depth[..., None] * features[:, :, None]).flatten(0, 4)
    first = torch.arange(B, device=cell.device).view(B, 1, 1, 1, 1) * cells
    # Points off the grid add zeros to rows spread over it, so that they do not contend for one.
    spread = torch.arange(cell.numel(), device=cell.device).view(cell.shape) % cells
    rows = (first + torch.where(cell >= 0, cell, spread)).flatten()
    lifted = torch.where(cell.reshape(cell.numel(), 1) >= 0, lifted, 0)
    return depth.new_zeros(B * cells, C).index_add(0, rows, lifted).view(B, cells, C)


def build_case(case):  # a ring of slightly rolled cameras, 70 degrees wide, that see past the grid
    B, N, D, H, W, size = case.B, case.N, case.D, case.H, case.W, case.grid_size
    yaw = (torch.arange(N) * 2 * math.pi / max(N, 1) + torch.rand(B, 1)).view(B, N, 1, 1, 1)
    ahead = torch.linspace(0.02, 1.17, D).view(D, 1, 1)
    side = ahead * (torch.linspace(-0.7, 0.7, W) + torch.linspace(-0.01, 0.01, H)[:, None])
    x = ((ahead * yaw.cos() - side * yaw.sin() + 1) * size / 2).floor().long()
    y = ((ahead * yaw.sin() + side * yaw.cos() + 1) * size / 2).floor().long()
    inside = (x >= 0) & (x < size) & (y >= 0) & (y < size)
    return {"cell": torch.where(inside, y * size + x, -1)}


BENCHMARKS = [
    {"B": 8, "N": 6, "D": 59, "H": 16, "W": 44, "C": 80, "grid_size": 128},
    {"B": 7, "N": 6, "D": 59, "H": 17, "W": 43, "C": 79, "grid_size": 127},
]
