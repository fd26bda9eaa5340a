"""Uses of torch.func. Each takes a function of tensors, its inputs, and torch.func or a stand-in
for it. It returns a function of nothing that computes one tensor."""

import torch

from .calls import random_like


def _directions(inputs):
    # Rounded, so that they are the same in every precision.
    return tuple(random_like(x.double(), i).half().to(x) for i, x in enumerate(inputs))


def _loss(call):
    return lambda *inputs: sum(y.square().sum() for y in call(*inputs))


def _gradient(call, inputs, func):
    """Every input's gradient, in one vector."""
    gradients = func.grad(_loss(call), tuple(range(len(inputs))))
    return lambda *xs: torch.cat([x.flatten() for x in gradients(*xs)])


def _tangent(call, inputs, func):
    directions, jvp = _directions(inputs), func.jvp
    return lambda *xs: jvp(call, xs, directions)[1]


def forward_mode(call, inputs, func):
    tangent = _tangent(call, inputs, func)
    return lambda: torch.cat([y.flatten() for y in tangent(*inputs)])


def vmap_of_grad(call, inputs, func, may_reorder=True):
    first, *rest = inputs
    batch = torch.stack([first, first.flip(0) if first.dim() and may_reorder else first])
    per_example = func.vmap(_gradient(call, inputs, func), (0, *[None] * len(rest)))
    return lambda: per_example(batch, *rest)


def gradient_penalty(call, inputs, func):
    gradient = _gradient(call, inputs, func)
    return lambda: _gradient(lambda *xs: [gradient(*xs)], inputs, func)(*inputs)


def jvp_of_grad(call, inputs, func):
    return lambda: _tangent(_gradient(call, inputs, func), inputs, func)(*inputs)


def grad_of_jvp(call, inputs, func):
    return lambda: _gradient(_tangent(call, inputs, func), inputs, func)(*inputs)


def jvp_of_jvp(call, inputs, func):
    return forward_mode(_tangent(call, inputs, func), inputs, func)


def functionalized(call, inputs, func):
    return lambda: _gradient(func.functionalize(call), inputs, func)(*inputs)


def transformed(subject, transform, arguments, function=None, func=torch.func):
    """A transform of the op, or of a function like it, on these arguments."""
    call, inputs = subject.closure(arguments, function)
    if transform is vmap_of_grad:
        first = next(name for name in subject.differentiable if arguments[name] is not None)
        return transform(call, inputs, func, may_reorder=first not in subject.built)
    return transform(call, inputs, func)


TRANSFORMS = [
    functionalized,
    forward_mode,
    vmap_of_grad,
    gradient_penalty,
    jvp_of_grad,
    grad_of_jvp,
    jvp_of_jvp,
]
