# Opsmith format 1
"""RWKV-4's WKV, on [batch, length, channels]."""

import torch

BENCHMARKS = [
    {
        "k": (8, 1024, 2048),
        "decay": (2048,),
        "bonus": (2048,),
        "num0": None,
        "den0": None,
        "peak0": None,
    },
    {"k": (3, 1001, 771), "decay": (771,), "bonus": (771,)},
]


def adjust(inputs):
    if inputs.den0 is not None:
        inputs.den0 = inputs.den0.abs() + 0.1


def reference(k, v, decay, bonus, num0, den0, peak0):
    zero = k.new_zeros(k.shape[:1] + k.shape[2:])
    num = zero if num0 is None else zero + num0
    den = zero if den0 is None else zero + den0
    peak = zero - torch.inf if peak0 is None else zero + peak0
    outs = []
    for k_t, v_t, w, u in zip(
        k.unbind(1), v.unbind(1), decay.unbind(1), bonus.unbind(1), strict=True
    ):
        top = torch.maximum(peak, u + k_t)
        past, fresh = (peak - top).exp(), (u + k_t - top).exp()
        outs.append((past * num + fresh * v_t) / (past * den + fresh))
        faded = peak - w.exp()
        peak = torch.maximum(faded, k_t)
        past, fresh = (faded - peak).exp(), (k_t - peak).exp()
        num = past * num + fresh * v_t
        den = past * den + fresh
    return torch.stack(outs, 1) if outs else torch.zeros_like(k), num, den, peak
