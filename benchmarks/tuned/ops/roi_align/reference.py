# Opsmith format 1
import torch


def _axis(low, high, bins, ratio, scale, size):
    """The two neighbours of each sample along one axis, as (index, weight)."""
    steps = (torch.arange(bins * ratio, device=low.device, dtype=low.dtype) + 0.5) / ratio
    at = (low * scale - 0.5)[:, None] + ((high - low) * scale / bins)[:, None] * steps
    inside = (at >= -1) & (at <= size)
    at = at.clamp(0, size - 1)
    below = at.long().clamp(0, size - 1)
    part = at - below
    return (below, (1 - part) * inside), ((below + 1).clamp(max=size - 1), part * inside)


def reference(input, rois, output_size, spatial_scale, sampling_ratio):
    # Core PyTorch has no RoIAlign. This follows torchvision's pure-PyTorch _roi_align.
    _, C, H, W = input.shape
    P, Q = output_size
    rois = rois.detach()
    n = rois[:, 0].long()[:, None, None]
    ys = _axis(rois[:, 2], rois[:, 4], P, sampling_ratio, spatial_scale, H)
    xs = _axis(rois[:, 1], rois[:, 3], Q, sampling_ratio, spatial_scale, W)
    pixels = input.permute(0, 2, 3, 1)
    samples = sum(
        pixels[n, y[:, :, None], x[:, None, :]] * (wy[:, :, None] * wx[:, None, :])[..., None]
        for y, wy in ys
        for x, wx in xs
    )
    samples = samples.reshape(rois.shape[0], P, sampling_ratio, Q, sampling_ratio, C)
    return samples.mean((2, 4)).permute(0, 3, 1, 2)


def build_case(case):  # boxes of 3% to 30% of each side, of which some cross the edge
    if (case.N == 0 and case.K > 0) or case.spatial_scale <= 0:
        return None
    image = torch.randint(max(case.N, 1), (case.K, 1)).sort(0).values
    extent = torch.tensor([case.W, case.H]) / case.spatial_scale
    centre = torch.rand(case.K, 2) * extent
    half = (0.015 + 0.135 * torch.rand(case.K, 2)) * extent
    return {"rois": torch.cat([image, centre - half, centre + half], 1)}


_SCALARS = {"output_size": [7, 7], "spatial_scale": 0.25, "sampling_ratio": 2}
BENCHMARKS = [
    {"N": 2, "C": 256, "H": 200, "W": 304, "K": 1024, **_SCALARS},
    {"N": 2, "C": 251, "H": 199, "W": 301, "K": 1001, **_SCALARS},
]
