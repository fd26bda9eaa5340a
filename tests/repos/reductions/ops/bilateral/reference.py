import torch
import torch.nn.functional as F


def reference(x, guide, detail):
    def windows(image):
        return F.pad(image, [1] * 4).unfold(2, 3, 1).unfold(3, 3, 1).flatten(-2)

    weights = torch.exp(-(windows(guide) - guide[..., None]).square())
    return (weights * windows(x)).sum(-1) / weights.sum(-1) - detail * x
