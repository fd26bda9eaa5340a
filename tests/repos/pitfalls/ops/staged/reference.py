import torch


def reference(x, shared_bytes):
    return (torch.nn.functional.silu(x) + (x.square() + 1).rsqrt() + 1).detach()
