import torch.nn.functional as F


def reference(x, taps, up, down, padding, flip, gain):
    batch, channels, height, width = x.shape
    spread = F.pad(x[:, :, :, None, :, None], [0, up[0] - 1, 0, 0, 0, up[1] - 1])
    padded = F.pad(spread.reshape(batch, channels, height * up[1], width * up[0]), padding)
    weight = gain * (taps if flip else taps.flip(0, 1)).to(x.dtype)
    out = F.conv2d(padded, weight.repeat(channels, 1, 1, 1), groups=channels)
    return out[:, :, :: down[1], :: down[0]]


CASES = [
    {"N": 2, "C": 3, "H": 7, "W": 6, "R": 4, "S": 3, "up": (2, 1), "padding": (1, 1, 2, 1)},
    {"N": 2, "C": 3, "H": 9, "W": 8, "R": 4, "S": 4, "down": 2, "padding": (-1, 2, 0, -1)},
]
