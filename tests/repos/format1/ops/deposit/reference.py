# Opsmith format 1
import torch.nn.functional as F


def reference(x, width):
    return F.pad(x, [0, -x.shape[1] % width]).unflatten(1, (-1, width)).sum(2) / 2


def adjust(inputs):
    inputs.x *= 3


CASES = [{"N": 2, "W": 7, "width": 3}]
