# Opsmith format 1
import torch


def _window(length, size, device):
    """Each position's neighbours, and their places in the bias table, each [length, size]."""
    at = torch.arange(length, device=device)[:, None]
    near = (at - size // 2).clamp(0, length - size) + torch.arange(size, device=device)
    return near, near - at + size - 1


def reference(query, key, rpb, kernel_size):
    ky, by = _window(query.shape[2], kernel_size, query.device)
    kx, bx = _window(query.shape[3], kernel_size, query.device)
    keys = key[:, :, ky[:, None, :, None], kx[None, :, None, :]]
    out = torch.einsum("bahwd,bahwrsd->bahwrs", query, keys)
    if rpb is not None:
        out = out + rpb[:, by[:, None, :, None], bx[None, :, None, :]]
    return out.flatten(4)


BENCHMARKS = [
    {"B": 32, "A": 2, "H": 56, "W": 56, "D": 32, "kernel_size": 7},
    {"B": 21, "A": 3, "H": 55, "W": 57, "D": 31, "kernel_size": 7},
]
