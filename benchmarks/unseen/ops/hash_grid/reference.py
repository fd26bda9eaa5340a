"""The hash encoding, with all levels and corners in one lookup."""

# Opsmith format 1
import torch


def reference(points, table, resolution):
    L, T, F = table.shape
    scaled = points[:, None] * resolution[:, None]
    low = scaled.detach().floor()
    fraction = scaled - low
    x, y, z = (low.long()[..., None] + torch.arange(2, device=points.device)).unbind(2)
    wx, wy, wz = torch.stack([1 - fraction, fraction], dim=3).unbind(2)
    y, z = y * 2654435761, z * 805459861
    hashed = (x[..., :, None, None] ^ y[..., None, :, None] ^ z[..., None, None, :]) & 0xFFFFFFFF
    rows = hashed.flatten(2) % T + T * torch.arange(L, device=points.device)[:, None]
    weight = wx[..., :, None, None] * wy[..., None, :, None] * wz[..., None, None, :]
    # One gather of single numbers, as the rows are too short to be worth selecting whole.
    places = rows[..., None] * F + torch.arange(F, device=points.device)
    features = table.flatten().gather(0, places.flatten()).view(places.shape)
    return (features * weight.flatten(2)[..., None]).sum(2)


def build_case(case):
    # With one entry, the gradient of points cancels to zero, and the tests allow no rounding there.
    return None if case.T == 1 else {}


def adjust(inputs):
    inputs.points = inputs.points.sigmoid()
    levels = inputs.resolution.shape[0]
    exponents = torch.linspace(4, 9, levels, device=inputs.resolution.device)
    inputs.resolution = exponents.exp2().round().long()  # from 16 to 512


BENCHMARKS = [
    {"P": 2**18, "L": 16, "T": 2**19, "F": 2},
    {"P": 250_001, "L": 15, "T": 500_009, "F": 2},
]
