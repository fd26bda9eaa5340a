"""Uses of torch.func. Each takes a function of tensors and its inputs, and returns a function of
nothing that computes one tensor."""

import torch
from torch.func import grad, jvp, vmap

from .compare import random_like


def _directions(inputs):
    # Rounded, so that they are the same in every precision.
    return tuple(random_like(x.double(), i).half().to(x) for i, x in enumerate(inputs))


def _loss(call):
    return lambda *inputs: sum(y.square().sum() for y in call(*inputs))


def _gradient(call, inputs):
    """Every input's gradient, in one vector."""
    gradients = grad(_loss(call), tuple(range(len(inputs))))
    return lambda *xs: torch.cat([x.flatten() for x in gradients(*xs)])


def _tangent(call, inputs):
    directions = _directions(inputs)
    return lambda *xs: jvp(call, xs, directions)[1]


def forward_mode(call, inputs):
    tangent = _tangent(call, inputs)
    return lambda: tangent(*inputs)[0]


def vmap_of_grad(call, inputs):
    first, *rest = inputs
    batch = torch.stack([first, first.flip(0) if first.dim() else first])
    per_example = vmap(_gradient(call, inputs), (0, *[None] * len(rest)))
    return lambda: per_example(batch, *rest)


def gradient_penalty(call, inputs):
    gradient = _gradient(call, inputs)
    return lambda: _gradient(lambda *xs: [gradient(*xs)], inputs)(*inputs)


def jvp_of_grad(call, inputs):
    return lambda: _tangent(_gradient(call, inputs), inputs)(*inputs)


def grad_of_jvp(call, inputs):
    return lambda: _gradient(_tangent(call, inputs), inputs)(*inputs)


def jvp_of_jvp(call, inputs):
    return forward_mode(_tangent(call, inputs), inputs)


def functionalized(call, inputs):
    return lambda: _gradient(torch.func.functionalize(call), inputs)(*inputs)


TRANSFORMS = [
    functionalized,
    forward_mode,
    vmap_of_grad,
    gradient_penalty,
    jvp_of_grad,
    grad_of_jvp,
    jvp_of_jvp,
]
