"""Finite differences of the reference, for the derivatives that it lacks."""

import torch

from .calls import describe_call, largest, on_cpu, random_like
from .diagnose import Mismatch, describe_errors


def _central(step):
    return [(step, 0.5 / step), (-step, -0.5 / step)]


def _one_sided(step):
    return [(0, -1.5 / step), (step, 2 / step), (2 * step, -0.5 / step)]


# Offsets and weights. A long step may cross a kink and a short one loses digits, so a result is
# right if any of these agrees with it. One side alone serves an input that is on the kink.
STENCILS = [
    *map(_central, (1e-5, 1e-4, 1e-6, 1e-7, 1e-3)),
    *map(_one_sided, (1e-5, -1e-5, 1e-4, -1e-4, 1e-7, -1e-7)),
]
ACCURACY = 1e-5  # of the largest value


class Differences:
    """A stand-in for torch.func, which asks a function only for its values and its gradient."""

    def __init__(self, stencil):
        self.stencil = stencil

    def jvp(self, function, inputs, directions):
        def at(offset):
            return function(*(x + offset * d for x, d in zip(inputs, directions, strict=True)))

        def combined(*samples):
            return sum(weight * y for (_, weight), y in zip(self.stencil, samples, strict=True))

        samples = [at(offset) for offset, _ in self.stencil]
        is_lone = isinstance(samples[0], torch.Tensor)
        return None, combined(*samples) if is_lone else tuple(map(combined, *samples))

    def grad(self, loss, argnums):
        @torch.enable_grad()
        def gradients(*inputs):
            leaves = [x.detach().requires_grad_() for x in inputs]
            return torch.autograd.grad(loss(*leaves), leaves, materialize_grads=True)

        class Gradients(torch.autograd.Function):
            @staticmethod
            def forward(ctx, *inputs):
                ctx.save_for_backward(*inputs)
                return gradients(*inputs)

            @staticmethod
            def backward(ctx, *seeds):
                # The Hessian is symmetric, so its product with a vector is a slope along that.
                scale = max(map(largest, seeds)) or 1
                slopes = self.jvp(gradients, ctx.saved_tensors, [s / scale for s in seeds])[1]
                return tuple(scale * slope for slope in slopes)

        return Gradients.apply

    def vmap(self, function, in_dims):
        return lambda batch, *rest: torch.stack([function(x, *rest) for x in batch])

    def functionalize(self, function):
        return function


def _check(subject, arguments, name, got, estimate, allowed):
    """Fails unless each element of `got` is near `estimate(differences)` for some stencil."""
    __tracebackhide__ = True
    nearest = torch.full_like(got, torch.nan)
    for stencil in STENCILS:
        found = estimate(Differences(stencil))
        nearest = torch.where((found - got).abs() < (nearest - got).abs(), found, nearest)
        nearest = torch.where(nearest.isnan(), found, nearest)
        wrong = ~((nearest - got).abs() <= allowed) & ~(nearest.isnan() & got.isnan())
        if not (wrong | nearest.isnan()).any():
            return
    wrong &= ~nearest.isnan()  # outside the reference's domain
    if wrong.any():
        facts, excess = describe_errors(got, nearest, wrong, torch.full_like(got, allowed))
        where = f"in {describe_call(subject, arguments)}, by finite differences of the reference"
        raise Mismatch(f"{name} {facts}\n{where}", excess)


def check_derivative(subject, arguments, name, actual, run):
    """`run(arguments, func)` applies to the reference the transform that gave `actual`."""
    __tracebackhide__ = True
    plain = on_cpu(arguments, torch.float64)
    values = max(largest(y) for y in subject.reference(**plain) if y.is_floating_point())
    accuracy = max(ACCURACY, 1000 * torch.finfo(actual.dtype).eps)
    allowed = accuracy * max(largest(actual), values / 10)
    _check(subject, arguments, name, actual.cpu().double(), lambda f: run(plain, f), allowed)


def check_gradients(subject, arguments, grads, found):
    """Checks each gradient in `found` along a random direction, by the reference's values alone."""
    __tracebackhide__ = True
    plain, seeds = on_cpu(arguments, torch.float64), on_cpu(grads, torch.float64).values()
    for name in subject.differentiable:
        if plain[name] is None:
            continue
        direction, gradient = random_like(plain[name], 7), found[f"grad_{name}"]
        terms = (gradient.cpu().double() * direction).nan_to_num(0, 0, 0)

        def slope(differences, name=name, direction=direction):
            def call(x):
                function, inputs = subject.closure(plain | {name: x}, subject.reference)
                return function(*inputs)

            slopes = differences.jvp(call, [plain[name]], [direction])[1]
            return sum((a * b).nansum() for a, b in zip(slopes, seeds, strict=True))

        accuracy = max(ACCURACY, 8 * torch.finfo(gradient.dtype).eps)
        allowed = accuracy * max(terms.norm().item(), largest(found[next(iter(grads))]) / 10)
        _check(
            subject, arguments, f"grad_{name}, along one direction,", terms.sum(), slope, allowed
        )
