# Opsmith format 1
import torch


def reference(x, y, signal, sigma):
    distance = (x[:, :, None] - y[:, None]).square().sum(3)
    return torch.exp(distance * (-0.5 / (sigma * sigma))) @ signal


BENCHMARKS = [  # some 50 million pairs
    {"B": 2, "N": 5120, "M": 5120, "E": 3, "sigma": 0.5},
    {"B": 2, "N": 5003, "M": 4999, "E": 3, "sigma": 0.5},
]
