# Opsmith format 1
import torch
from torch import Tensor
from torch.nn.functional import silu, softplus


def reference(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None,
    z: Tensor | None,
    delta_bias: Tensor | None,
    delta_softplus: bool,
) -> tuple[Tensor, Tensor]:
    dt = delta.to(A.dtype) if delta_bias is None else delta + delta_bias[..., None]
    dt = softplus(dt) if delta_softplus else dt
    gates = torch.exp(dt[..., None] * A[..., None, :])
    terms = (dt * u)[..., None] * B
    h, states = A.new_zeros(()), []
    for gate, term in zip(gates.unbind(-2), terms.unbind(-2), strict=True):
        h = gate * h + term
        states.append(h)
    out = (torch.stack(states, -2) * C).sum(-1)
    out = out if D is None else out + D[..., None] * u
    return (out if z is None else out * silu(z)).to(u.dtype), h


def adjust(inputs):
    """Every state decays."""
    inputs.A = -inputs.A.exp()
    if not inputs.delta_softplus:
        inputs.delta = inputs.delta.abs()
        inputs.delta_bias = None if inputs.delta_bias is None else inputs.delta_bias.abs()


def mamba(batch: int, channels: int, length: int) -> dict[str, object]:
    shared = (batch, 1, length, 16)
    shapes = {"u": (batch, channels, length), "A": (channels, 16), "B": shared, "C": shared}
    return shapes | {"D": (channels,), "delta_bias": (channels,), "delta_softplus": True}


CASES = [mamba(2, 40, 21)]
BENCHMARKS = [mamba(4, 4096, 2048), mamba(1, 256, 256)]
