"""Compares an op with its reference in float64, allowing what rounding explains and no more."""

import torch

from .diagnose import from_pattern
from .subject import as_tuple


class Mismatch(AssertionError):
    def because(self, cause):
        """The same failure, with a likely cause in its second line."""
        first, rest = str(self).split("\n", 1)
        return Mismatch(f"{first}\n{cause}\n{rest}") if cause else self


def is_right(check):
    try:
        check()
    except (Mismatch, RuntimeError):
        return False
    return True


def on_cpu(values, dtype):
    """Dense copies, with floating tensors in `dtype`."""

    def convert(x):
        if not isinstance(x, torch.Tensor):
            return x
        return x.detach().to("cpu", dtype if x.is_floating_point() else x.dtype).contiguous()

    return {name: convert(x) for name, x in values.items()}


def random_like(x, seed):
    """The values do not depend on the dtype or the device. The memory order is that of `x`."""
    generator = torch.Generator().manual_seed(seed)
    return torch.empty_like(x).copy_(torch.randn(x.shape, generator=generator, dtype=torch.float64))


def random_grads(subject, arguments):
    """An incoming gradient for each differentiable output."""
    outputs = zip(subject.op.returns, as_tuple(subject.function(**arguments)), strict=True)
    return {s.name: random_like(y, i) for i, (s, y) in enumerate(outputs) if s.differentiable}


def results(subject, function, arguments, grads, wrt=None):
    """The outputs and the gradients, by name."""
    arguments = subject.with_grad(arguments, wrt)
    names = [spec.name for spec in subject.op.returns]
    found = dict(zip(names, as_tuple(function(**arguments)), strict=True))
    leaves = {name: x for name, x in arguments.items() if getattr(x, "requires_grad", False)}
    used = [name for name in grads if found[name].requires_grad]
    gradients = [torch.zeros_like(x) for x in leaves.values()]
    if leaves and used:
        outputs = [found[name] for name in used]
        seeds = [grads[name].to(found[name].dtype) for name in used]
        gradients = torch.autograd.grad(
            outputs, list(leaves.values()), seeds, materialize_grads=True
        )
    found.update({f"grad_{name}": grad for name, grad in zip(leaves, gradients, strict=True)})
    return {name: x.detach() for name, x in found.items()}


def _largest(x):
    return x.abs().nan_to_num(0, 0, 0).max().item() if x.numel() else 0.0


def mismatch(actual, exact, rough, dtype, terms, nan_is_free, scale=0):
    """Describes how `actual` is wrong, if it is.

    `rough` is the reference in lower precision, and `terms` how many values an element may sum.
    `scale` is how large such a sum may grow before its terms cancel.
    """
    if actual.shape != exact.shape:
        return f"has shape {list(actual.shape)}, not {list(exact.shape)}"
    got, exact = actual.cpu().double(), exact.double()
    right = got == exact
    if actual.is_floating_point():
        # The error of float32 shows how the op magnifies rounding on these inputs.
        # A running sum may also round once for each term.
        noise = 8 * _largest(rough.double() - exact) + 2**-24 * max(32, terms) * max(
            scale, _largest(exact)
        )
        noise *= 2**-24 if dtype == torch.float64 else 1
        stored = torch.finfo(actual.dtype)
        right |= (got - exact).abs() <= noise + stored.eps * (
            exact.abs().nan_to_num(0, 0) + stored.tiny
        )
        right |= got == exact.to(actual.dtype)  # overflow
        right |= exact.isnan() & (got.isnan() | nan_is_free)
    if right.all():
        return None
    index = tuple((~right).nonzero()[0].tolist())
    return (
        f"is wrong in {(~right).sum()} of {right.numel()} elements, first at {list(index)}: "
        f"{got[index].item():.9g}, where the reference has {exact[index].item():.9g}"
        + (f"; {cause}" if (cause := from_pattern(got, exact, ~right)) else "")
    )


def describe(arguments):
    def show(x):
        return f"{str(x.dtype)[6:]}{list(x.shape)}" if isinstance(x, torch.Tensor) else repr(x)

    return ", ".join(f"{name}={show(x)}" for name, x in arguments.items())


def check(subject, run, arguments, dtype, context="", function=None, uncancelled=None):
    """Fails unless `run(function, convert)` gives the reference's results.

    `convert` takes a dict of tensors to the device and precision in which `function` should run.
    `uncancelled()` gives results like the reference's, in which terms do not cancel.
    """
    __tracebackhide__ = True
    before = {name: x.clone() for name, x in arguments.items() if isinstance(x, torch.Tensor)}
    actual = run(function or subject.function, lambda values: values)
    for name, x in before.items():
        if not torch.allclose(arguments[name], x, rtol=0, atol=0, equal_nan=True):
            raise Mismatch(f"the op overwrote its input {name}\nin {subject.op.name}")
    exact = run(subject.reference, lambda values: on_cpu(values, torch.float64))
    rough = run(subject.reference, lambda values: on_cpu(values, torch.float32))
    if subject.op.aten and dtype != torch.float64:
        # ATen's own kernels set the standard here, and they round more often.
        rough = on_cpu(run(subject.reference, lambda values: values), torch.float64)
    outputs = [spec.name for spec in subject.op.returns]
    tensors = [x for x in (*arguments.values(), *actual.values()) if isinstance(x, torch.Tensor)]
    for name, value in actual.items():
        terms = max(x.numel() for x in tensors) / max(value.numel(), 1)
        terms **= 0.5 if subject.op.pattern == "pointwise" else 1  # those sums go by halves
        # The unchosen side of a where() gives PyTorch a NaN gradient, but not the op.
        compared = (value, exact[name], rough[name], dtype, terms, name not in outputs)
        problem = mismatch(*compared)
        if problem and uncancelled:
            problem = mismatch(*compared, scale=_largest(uncancelled()[name]))
        if problem:
            call = f"{subject.op.name}({describe(arguments)})"
            raise Mismatch(f"{name} {problem}\nin {call}").because(context)
    return actual


def check_call(subject, arguments, dtype, grads=None, context="", function=None, wrt=None):
    """Checks the values and gradients of one call, and returns them."""
    __tracebackhide__ = True
    grads = random_grads(subject, arguments) if grads is None else grads

    def run(function, convert):
        return results(subject, function, convert(arguments), convert(grads), wrt)

    def uncancelled():
        positive = {name: grad.abs() for name, grad in on_cpu(grads, torch.float64).items()}
        return results(subject, subject.reference, on_cpu(arguments, torch.float64), positive, wrt)

    sums_in_turn = subject.op.pattern != "pointwise"
    return check(subject, run, arguments, dtype, context, function, sums_in_turn and uncancelled)
