"""Runs a reference as if it rounded another way, to find the results that lie on a step or a kink.

With x = 0.3 and 10 cells, `floor(x * 10)` is 2 or 3, as the product rounds. Both are right, and so
is all that follows from either. A result that jumps when the rounding changes is such a place.
"""

import contextlib

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from .calls import as_tuple, tensors_of

NUDGE = 2**-22  # two to four units in float32's last place
# Up, down, and then each number its own way, which parts two that are nearly equal.
DIRECTIONS = [1, -1, *[None] * 6]


def random_signs(x, generator):
    return (2 * torch.randint(0, 2, x.shape, generator=generator, device="cpu") - 1).to(x.device)


class Rounding(TorchDispatchMode):
    """Nudges each float64 result that float32 cannot hold, and rounds it to float32.

    What float32 holds stays, so an index is still whole, and `x.max()` still equals one of `x`.
    """

    def __init__(self, direction, seed):
        super().__init__()
        self.direction = direction
        self.generator = torch.Generator().manual_seed(seed)

    def nudged(self, x, where):
        signs = self.direction or random_signs(x, self.generator)
        moved = (x + signs * NUDGE * x.abs()).float().double()
        return torch.where(where & moved.isfinite(), moved, x)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        for x in () if func.is_view else as_tuple(result):
            if isinstance(x, torch.Tensor) and x.dtype == torch.float64 and not x._is_zerotensor():
                inexact = x != x.float()
                if inexact.any():
                    x.copy_(self.nudged(x, inexact))
        return result


def other_roundings(subject, run, place):
    """Yields the reference's results under each rounding. `run(convert)` computes them, and
    `place` takes a dict of tensors to the device for that.

    The inputs are nudged too, since one ATen op, such as grid_sample, may round and step inside.
    """
    kept = subject.built - set(subject.differentiable)
    for seed, direction in enumerate(DIRECTIONS):
        rounding = Rounding(direction, seed)

        def convert(values, rounding=rounding):
            with _disable_current_modes():
                values = dict(place(values))
                for name, x in tensors_of(values).items():
                    if x.is_floating_point():
                        x = x.double()
                        values[name] = x if name in kept else rounding.nudged(x, x != x.round())
            return values

        # A nudge may leave the reference's domain. That run then excuses nothing.
        found = None
        with contextlib.suppress(Exception), rounding:
            found = run(convert)
        if found is not None:
            yield found


def distance(found, exact):
    """Elementwise, and 0 where either is not finite."""
    return (found.to(exact.device, torch.float64) - exact).abs().nan_to_num(0, 0, 0)
