import torch


def reference(x):
    peak, at = x.max(-1, keepdim=True)
    return (1 + (torch.arange(x.shape[-1], device=x.device) == at)) * (x - peak).exp()
