# Opsmith format 1
import torch


def reference(x, weight, gain, centred):
    mean = x.mean((2, 3), keepdim=True) * centred
    gain = 1 if gain is None else gain[..., None, None]
    scale = torch.rsqrt(((x - mean) * gain).square().mean((2, 3), keepdim=True) + 0.1)
    return (x - mean) * scale * weight, mean.squeeze((2, 3))
