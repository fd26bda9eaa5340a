"""The joint bilateral filter over unfolded windows, in the manner of Kornia."""

# Opsmith format 1
import torch
import torch.nn.functional as F


def windows(image, radius):
    size = 2 * radius + 1
    return F.pad(image, [radius] * 4, mode="reflect").unfold(2, size, 1).unfold(3, size, 1)


def reference(input, guide, radius, sigma_color, sigma_space):
    if input.shape[1] == 0:  # reflection padding refuses an image with no channels
        return input * guide[:, :1]
    steps = torch.arange(-radius, radius + 1, device=input.device, dtype=input.dtype).square()
    space = (steps[:, None] + steps) * (-0.5 / sigma_space**2)
    distance = (windows(guide, radius) - guide[..., None, None]).square().sum(1, keepdim=True)
    weight = torch.exp(distance * (-0.5 / sigma_color**2) + space)
    return (windows(input, radius) * weight).sum((4, 5)) / weight.sum((4, 5))


def adjust(inputs):
    inputs.guide = inputs.guide.sigmoid()
    inputs.sigma_color = max(abs(inputs.sigma_color), 0.1)
    inputs.sigma_space = max(abs(inputs.sigma_space), 0.1)


BENCHMARKS = [
    {"N": 4, "C": 3, "H": 512, "W": 512, "radius": 2, "sigma_color": 0.2},
    {"N": 3, "C": 3, "H": 481, "W": 641, "radius": 2, "sigma_color": 0.2},
]
