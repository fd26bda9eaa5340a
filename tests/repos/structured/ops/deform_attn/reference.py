import torch
import torch.nn.functional as F


def reference(value, level_shapes, level_starts, locations, weights):
    batch, _, heads, depth = value.shape
    out = 0
    for level, (height, width) in enumerate(level_shapes.tolist()):
        pixels = value.narrow(1, int(level_starts[level]), height * width)
        images = pixels.permute(0, 2, 3, 1).reshape(batch * heads, depth, height, width)
        grid = 2 * locations[:, :, :, level].transpose(1, 2).flatten(0, 1) - 1
        samples = F.grid_sample(images, grid, align_corners=False)
        shares = weights[:, :, :, level].transpose(1, 2).flatten(0, 1)
        out = out + (samples * shares[:, None]).sum(-1)
    return out.unflatten(0, (batch, heads)).flatten(1, 2).transpose(1, 2)


def build_case(case):
    shapes = torch.randint(1, 8, (case.L, 2))
    areas = shapes.prod(1)
    return {
        "S": int(areas.sum()),
        "level_shapes": shapes,
        "level_starts": areas.cumsum(0) - areas,
        "locations": 1.2 * torch.rand(case.N, case.Q, case.M, case.L, case.P, 2) - 0.1,
    }
