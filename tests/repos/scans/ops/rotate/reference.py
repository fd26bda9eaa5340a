import torch


def reference(x, angle, radius):
    re, im, outputs = 0, 0, []
    for term, turn in zip(x.unbind(1), angle.unbind(1), strict=True):
        a, b = radius * turn.cos(), radius * turn.sin()
        re, im = a * re - b * im + term, b * re + a * im
        outputs.append(re)
    return torch.stack(outputs, 1), im


def adjust(inputs):
    inputs.radius = inputs.radius.sigmoid()
