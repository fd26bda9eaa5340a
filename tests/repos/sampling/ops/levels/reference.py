import torch
import torch.nn.functional as F


def reference(value, shapes, starts, points, clip):
    padding = "border" if clip else "zeros"
    out = 0
    for start, (height, width) in zip(starts.tolist(), shapes.tolist(), strict=True):
        image = value.narrow(1, start, height * width).mT.unflatten(2, (height, width))
        grid = (2 * points[:, None] + 1) / points.new_tensor([width, height]) - 1
        out = out + F.grid_sample(image, grid, padding_mode=padding, align_corners=False)
    # grid_sample's border hides a NaN coordinate.
    return out[:, :, 0].mT + 0 * points.detach().sum(-1, keepdim=True)


def build_case(case):
    shapes = torch.randint(1, 6, (case.L, 2))
    areas = shapes.prod(1)
    return {"S": int(areas.sum()), "shapes": shapes, "starts": areas.cumsum(0) - areas}


def adjust(inputs):
    # The gradient jumps at whole pixels, so stay off them.
    inputs.points = (16 * inputs.points).floor() / 8 + 17 / 16


CASES = [{"L": 3, "P": 50, "clip": True}]
