import torch
import torch.nn.functional as F


def reference(signal, times, clip):
    x = (2 * times + 1) / signal.shape[1] - 1
    grid = torch.stack([x, torch.zeros_like(x)], -1)[:, None]
    padding = "border" if clip else "zeros"
    out = F.grid_sample(signal.mT[:, :, None], grid, padding_mode=padding, align_corners=False)
    # grid_sample's border hides a NaN coordinate.
    return out[:, :, 0].mT + 0 * times.detach()[..., None]


def adjust(inputs):
    # The gradient jumps at whole pixels, so stay off them.
    inputs.times = (16 * inputs.times).floor() / 8 + 17 / 16


CASES = [{"L": 3, "clip": True}]
