# Opsmith format 1
"""A biquad filter for each row of [batch, channels, samples], in direct form I."""

import torch

BENCHMARKS = [{"x": (64, 32, 16000)}, {"x": (3, 2, 44101)}]


def adjust(inputs):
    # Within the triangle of stability, |a2| < 1 and |a1| < 1 + a2, however the two broadcast.
    inputs.a1 = 1.2 * inputs.a1.tanh()
    inputs.a2 = 0.3 + 0.6 * inputs.a2.sigmoid()


def reference(x, b0, b1, b2, a1, a2, backwards):
    x1 = x2 = y1 = y2 = 0
    outs = []
    for x0 in (x.flip(-1) if backwards else x).unbind(-1):
        y0 = b0 * x0 + b1 * x1 + b2 * x2 - a1 * y1 - a2 * y2
        x1, x2, y1, y2 = x0, x1, y0, y1
        outs.append(y0)
    y = torch.stack(outs, -1) if outs else torch.zeros_like(x)
    return (y.flip(-1) if backwards else y).to(x.dtype)
