# Opsmith format 1
import torch


def reference(x, target, mask, delta):
    error = (x - target).abs()
    loss = torch.where(error < delta, 0.5 * error.square(), delta * (error - 0.5 * delta))
    return torch.where(mask, loss, 0).sum() / mask.sum().clamp(min=1)
