import torch


def reference(points, table, coarsest):
    levels = torch.arange(len(table), device=table.device)
    cells = coarsest * (levels % 16 + 1) ** 2
    # The kernel multiplies, so the two round some points into different cells.
    position = points[:, None] / (1 / cells.to(points.dtype))[:, None]
    corner = position.detach().floor()
    left, top = corner.long().unbind(-1)
    x, y = (position - corner).split(1, -1)

    def features(right, down):
        hashed = ((left + right) & 0xFFFF) ^ ((top + down) & 0xFFFF) * 2654435761
        return table[levels, hashed % table.shape[1]]

    upper, lower = (features(0, down).lerp(features(1, down), x) for down in (0, 1))
    return upper.lerp(lower, y)


def adjust(inputs):
    inputs.points = inputs.points.sigmoid()


# Fine enough that the points in another cell put the gradient over 0.2% off, in norm.
BENCHMARKS = [{"N": 20000, "L": 16, "T": 4096, "F": 2, "coarsest": 47}]
