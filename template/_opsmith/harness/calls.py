"""Makes a call, describes it, and collects its results."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import crashes


class Recorder(TorchDispatchMode):
    """Keeps each dispatcher call: its op, its arguments and its result."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.calls.append((func, args, result))
        return result


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def tensors_of(arguments):
    return {name: x for name, x in arguments.items() if isinstance(x, torch.Tensor)}


def ordinary(subject, device, dtype=None):
    """Small arguments, by default in the op's widest dtype."""
    return subject.arguments(subject.first_case, dtype or subject.op.dtypes[-1], device)


def on_cpu(values, dtype=None):
    """Dense copies, with floating tensors in `dtype` if one is given."""
    return values | {
        name: x.detach().to("cpu", dtype if x.is_floating_point() else None).contiguous()
        for name, x in tensors_of(values).items()
    }


def largest(x):
    """The largest finite magnitude."""
    return x.double().abs().nan_to_num(0, 0, 0).max().item() if x.numel() else 0.0


def describe(arguments):
    def show(x):
        if not isinstance(x, torch.Tensor):
            return repr(x)
        strides = "" if x.is_contiguous() else f" with strides {list(x.stride())}"
        return f"{str(x.dtype)[6:]}{list(x.shape)}{strides}"

    return ", ".join(f"{name}={show(x)}" for name, x in arguments.items())


def describe_call(subject, arguments):
    return f"{subject.op.name}({describe(arguments)})"


def random_like(x, seed):
    """The values do not depend on the dtype or the device. The memory order is that of `x`."""
    generator = torch.Generator().manual_seed(seed)
    return torch.empty_like(x).copy_(torch.randn(x.shape, generator=generator, dtype=torch.float64))


def random_grads(subject, arguments):
    """An incoming gradient for each differentiable output."""
    crashes.note_call(describe_call(subject, arguments))
    outputs = zip(subject.op.returns, as_tuple(subject.function(**arguments)), strict=True)
    return {s.name: random_like(y, i) for i, (s, y) in enumerate(outputs) if s.differentiable}


def results(subject, function, arguments, grads, wrt=None):
    """The outputs and the gradients, by name."""
    if function != subject.reference:
        incoming = describe({f"grad_{name}": grad for name, grad in grads.items()})
        crashes.note_call(describe_call(subject, arguments) + (incoming and f", then {incoming}"))
    arguments = subject.with_grad(arguments, wrt)
    names = [spec.name for spec in subject.op.returns]
    found = dict(zip(names, as_tuple(function(**arguments)), strict=True))
    leaves = {name: x for name, x in arguments.items() if getattr(x, "requires_grad", False)}
    used = [name for name in grads if found[name].requires_grad]
    if leaves and used:
        outputs = [found[name] for name in used]
        seeds = [grads[name].to(found[name].dtype) for name in used]
        gradients = torch.autograd.grad(
            outputs, list(leaves.values()), seeds, materialize_grads=True
        )
    else:
        gradients = [torch.zeros_like(x) for x in leaves.values()]
    found.update({f"grad_{name}": grad for name, grad in zip(leaves, gradients, strict=True)})
    return {name: x.detach() for name, x in found.items()}
