import torch


def reference(x, target, rows):
    chosen = (target[:, None] == torch.arange(rows, device=x.device))[..., None]
    return torch.where(chosen, x[:, None], 0).sum(0) / chosen.sum(0).clamp(min=1)
