"""InstanceNorm3d(affine=True) and LeakyReLU, for x of [N, C, D, H, W] and parameters of [C]."""

# Opsmith format 1
import math

import torch.nn.functional as F


def reference(x, weight, bias, eps, negative_slope):
    return F.leaky_relu(F.instance_norm(x, weight=weight, bias=bias, eps=eps), negative_slope)


def build_case(case):
    # F.instance_norm takes only parameters of [C], and refuses a volume of one voxel.
    if len(case.x) != 5 or 0 in case.x or math.prod(case.x[2:]) == 1:
        return None
    return {"weight": (case.x[1],), "bias": (case.x[1],)}


def adjust(inputs):
    inputs.eps = abs(inputs.eps)


CASES = [{"x": (2, 3, 5, 6, 7)}]

BENCHMARKS = [
    {"x": (2, 64, 64, 64, 64)},  # nnU-Net's second stage, on patches of 128^3
    {"x": (3, 33, 47, 55, 61)},
]
