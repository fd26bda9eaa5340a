# Opsmith format 1
"""S4D with 32 complex modes, on [batch, channels, length]."""

import torch


def _case(batch, channels, length):
    modes = dict.fromkeys(["a_re", "a_im", "c_re", "c_im"], (channels, 32))
    return {"u": (batch, channels, length), "log_dt": (channels,), "skip": (channels,), **modes}


BENCHMARKS = [_case(16, 512, 1024), _case(3, 77, 1001)]


def adjust(inputs):
    inputs.log_dt = inputs.log_dt - 3
    inputs.a_re = -inputs.a_re.abs() - 0.1


def reference(u, log_dt, a_re, a_im, c_re, c_im, skip):
    wide = torch.promote_types(u.dtype, torch.float32)  # there is no complex bfloat16
    a = torch.complex(a_re.to(wide), a_im.to(wide))
    c = torch.complex(c_re.to(wide), c_im.to(wide))
    p = torch.exp(log_dt.to(wide).exp()[..., None] * a)
    b = (p - 1) / a
    h = 0
    outs = []
    for u_t in u.to(wide).unbind(-1):
        h = p * h + b * u_t[..., None]
        outs.append(2 * (c * h).real.sum(-1) + skip * u_t)
    return torch.stack(outs, -1).to(u.dtype) if outs else torch.zeros_like(u)
