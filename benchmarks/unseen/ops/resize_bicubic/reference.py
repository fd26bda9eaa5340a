"""Bicubic resizing with the built-in op."""

# Opsmith format 1
import torch.nn.functional as F


def reference(input, height, width):
    return F.interpolate(input, size=(height, width), mode="bicubic", align_corners=False)


BENCHMARKS = [
    {"N": 16, "C": 3, "H": 256, "W": 256, "height": 1024, "width": 1024},
    {"N": 15, "C": 3, "H": 255, "W": 339, "height": 767, "width": 1021},
]
