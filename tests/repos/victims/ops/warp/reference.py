"""The gradient jumps at whole pixels, where many bfloat16 flows end. Nothing here avoids them."""

import torch
import torch.nn.functional as F


def reference(image, flow):
    height, width = image.shape[2:]
    x = flow[:, 0] + torch.arange(width, device=flow.device)
    y = flow[:, 1] + torch.arange(height, device=flow.device)[:, None]
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return F.grid_sample(image, grid, align_corners=False)
