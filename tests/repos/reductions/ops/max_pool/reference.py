import torch.nn.functional as F


def reference(x):
    return F.max_pool2d(x, 3, 2, 1, return_indices=True)
