# Opsmith format 1
import torch.nn.functional as F


def reference(x, kernel_size, stride):
    weight = x.exp()
    return F.avg_pool2d(x * weight, kernel_size, stride) / F.avg_pool2d(weight, kernel_size, stride)


BENCHMARKS = [
    {"N": 64, "C": 64, "H": 112, "W": 112, "kernel_size": 2, "stride": 2},
    {"N": 61, "C": 63, "H": 111, "W": 113, "kernel_size": 2, "stride": 2},
]
