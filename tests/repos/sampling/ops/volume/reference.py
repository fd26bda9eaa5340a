import torch.nn.functional as F


def reference(voxels, points, weights, clip):
    padding = "border" if clip else "zeros"
    out = F.grid_sample(voxels, points[:, None, None], padding_mode=padding, align_corners=False)
    # grid_sample's border hides a NaN coordinate.
    return (F.silu(weights) + 0 * points.detach().sum(-1))[:, None] * out[:, :, 0, 0]


def adjust(inputs):
    # The gradient jumps at whole pixels, so stay off them.
    sizes = inputs.points.new_tensor(inputs.voxels.shape[:1:-1])
    pixels = (4 * sizes * (inputs.points + 1)).floor() / 8 + 1 / 16
    inputs.points = (2 * pixels + 1) / sizes - 1


CASES = [{"D": 2, "H": 3, "W": 4, "P": 50, "clip": True}]
