"""Compares an op with its reference in float64, allowing what rounding explains and no more."""

import torch

from .calls import as_tuple, describe_call, on_cpu, random_grads, results, tensors_of
from .diagnose import Mismatch, describe_errors
from .new_memory import cpu_filled, find_unwritten
from .rounding import random_signs
from .tolerance import Expected


def _terms(subject, arguments, exact, name):
    """How many values an element of this result may sum."""
    tensors = [*tensors_of(arguments).values(), *exact.values()]
    terms = max(x.numel() for x in tensors) / max(exact[name].numel(), 1)
    return terms if subject.is_shaped else terms**0.5  # a broadcast's sums go by halves


def check(subject, compute, expected, arguments, context=""):
    """Fails unless `compute()`, which runs the op, gives the expected results. Returns them.

    `context` says what is special about the call.
    """
    __tracebackhide__ = True
    where = f"in {describe_call(subject, arguments)}{context and ', '}{context}"
    before = {name: x.detach().clone() for name, x in tensors_of(arguments).items()}
    with cpu_filled(subject):
        actual = compute()
    for name, x in before.items():
        if not torch.allclose(arguments[name], x, rtol=0, atol=0, equal_nan=True):
            raise Mismatch(f"the op overwrote its input {name}\n{where}", explained=True)
    for name, value in actual.items():
        exact = expected.exact[name]
        if value.shape != exact.shape:
            shapes = f"{list(value.shape)}, where the reference has {list(exact.shape)}"
            raise Mismatch(f"{name} has shape {shapes}\n{where}", explained=True)
        terms = _terms(subject, arguments, expected.exact, name)
        wrong, allowed = expected.compare(name, value, terms)
        if not wrong.any():
            continue
        facts, excess = describe_errors(value.cpu().double(), exact.double(), wrong, allowed)
        failure = Mismatch(f"{name} {facts}\n{where}", excess)
        if cause := find_unwritten(subject, compute).get(name):
            raise failure.because(cause)
        with cpu_filled(subject):
            again = compute()[name]
        if not expected.compare(name, again, terms)[0].any():
            raise failure.because("the result varies: the same call passed when it ran again")
        raise failure
    return actual


def expect(subject, arguments, dtype, grads, wrt=None, exact=None):
    """What the reference makes of a call. `exact` saves running it, if that is known already."""

    def run(convert):
        return results(subject, subject.reference, convert(arguments), convert(grads), wrt)

    def with_grads(change):
        changed = {name: change(grad) for name, grad in on_cpu(grads, torch.float64).items()}
        return results(subject, subject.reference, on_cpu(arguments, torch.float64), changed, wrt)

    def uncancelled():
        return with_grads(torch.abs)

    def unbalanced():
        """A softmax's gradient cancels to nothing if the incoming one is the same along a row."""
        signs = torch.Generator().manual_seed(0)
        return with_grads(lambda grad: grad * random_signs(grad, signs))

    scale = unbalanced if subject.has_rows else subject.is_shaped and uncancelled
    return Expected(subject, run, dtype, exact, scale)


def check_call(
    subject, arguments, dtype, grads=None, context="", function=None, wrt=None, exact=None
):
    """Checks the values and gradients of one call, and returns them."""
    __tracebackhide__ = True
    grads = random_grads(subject, arguments) if grads is None else grads

    def compute():
        return results(subject, function or subject.function, arguments, grads, wrt)

    expected = expect(subject, arguments, dtype, grads, wrt, exact)
    return check(subject, compute, expected, arguments, context)


def assert_values(subject, arguments, dtype, outputs):
    """Fails unless these are the reference's outputs."""
    __tracebackhide__ = True
    actual = dict(zip((spec.name for spec in subject.op.returns), as_tuple(outputs), strict=True))
    check(subject, lambda: actual, expect(subject, arguments, dtype, {}, wrt=[]), arguments)


def assert_gradient(subject, arguments, dtype, incoming, name, gradient):
    """Fails unless this is the reference's gradient of one input.

    `incoming` holds a gradient for each differentiable output.
    """
    __tracebackhide__ = True
    names = [spec.name for spec in subject.op.returns if spec.differentiable]
    grads = dict(zip(names, incoming, strict=True))
    expected = expect(subject, arguments, dtype, grads, wrt=[name])
    check(subject, lambda: {f"grad_{name}": gradient}, expected, arguments)
