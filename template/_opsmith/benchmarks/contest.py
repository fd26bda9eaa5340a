"""One call of an op, checked and then timed beside its peers."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from accuracy import Standard
from arrangements import Arrangement
from harness.calls import as_tuple, describe_call
from timing import median_times, peak_bytes

Function = Callable[..., Any]
Job = Callable[[], Sequence[Tensor]]


def contenders(subject: Any) -> dict[str, Function]:
    def loop(**arguments: Any) -> Any:
        """A scan's reference takes its inputs apart, so it cannot leave broadcasting to torch."""
        return subject.plain_reference(**subject.for_reference(arguments))

    return {
        "op": subject.function,
        "module": subject.through_module,
        "op-compiled": torch.compile(subject.function, dynamic=False),
        "eager": loop if subject.op.pattern == "scan" else subject.plain_reference,
        "compiled": torch.compile(subject.compilable, dynamic=False),
        **subject.peers,
    }


def size_of(values: Iterable[Any]) -> int:
    """In bytes. An expanded dimension counts once."""
    tensors = [x for x in values if isinstance(x, Tensor)]
    return sum(min(x.nbytes, x.untyped_storage().nbytes()) for x in tensors)


def copy_jobs(size: int, device: str) -> dict[str, Callable[[], object]]:
    """In a CUDA graph, a large copy_ may go to the slower copy engine. A kernel shows the limit."""
    source = torch.rand(size // 8, device=device)
    target = torch.empty_like(source)
    return {"copy": lambda: target.copy_(source), "neg": lambda: torch.neg(source, out=target)}


class Contest:
    def __init__(self, subject: Any, dense: dict[str, Any], arrangement: Arrangement) -> None:
        names = [name for name, x in dense.items() if isinstance(x, Tensor)]
        moved = {name: arrangement.others(dense[name]) for name in names[1:]}
        self.subject = subject
        self.arguments = dense | moved | {names[0]: arrangement.first(dense[names[0]])}
        self.device = dense[names[0]].device.type
        outputs = as_tuple(subject.function(**self.arguments))
        call, inputs = subject.closure(self.arguments)
        self.grads = [arrangement.gradients(torch.randn_like(y)) for y in call(*inputs)]
        # The fewest bytes that a pass can move: each tensor once.
        self.moved = {"forward": size_of([*self.arguments.values(), *outputs])}
        if inputs:
            backward = size_of([*self.arguments.values(), *self.grads]) + sum(
                x.nbytes for x in inputs
            )
            self.moved |= {"backward": backward, "both": self.moved["forward"] + backward}

    def jobs(self, function: Function, arguments: dict[str, Any]) -> dict[str, Job]:
        """The last job runs every pass. A forward that records may have to save more."""
        call, inputs = self.subject.closure(self.subject.with_grad(arguments), function)

        def both() -> Sequence[Tensor]:
            outputs = call(*inputs)
            grads = [grad.to(y.dtype) for grad, y in zip(self.grads, outputs, strict=True)]
            return *outputs, *torch.autograd.grad(outputs, inputs, grads, materialize_grads=True)

        forward = {"forward": lambda: as_tuple(function(**arguments))}
        return forward | {"recording": lambda: call(*inputs), "both": both} if inputs else forward

    def check(self, functions: dict[str, Function], dtype: torch.dtype) -> None:
        """Stops at a result that is far from the reference's on this call."""
        names = [spec.name for spec in self.subject.op.returns if spec.differentiable]
        grads = dict(zip(names, self.grads, strict=True))
        standard = Standard(self.subject, self.arguments, grads, dtype)
        for name, function in functions.items():
            if fault := standard.fault(function):
                call = describe_call(self.subject, self.arguments)
                raise SystemExit(f"{name} was not timed: its {fault}, in {call}")

    def measure(self, functions: dict[str, Function]) -> dict[str, Any]:
        passes = {name: self.jobs(f, self.arguments) for name, f in functions.items()}
        peaks = {
            name: peak_bytes([*jobs.values()][-1], self.device) for name, jobs in passes.items()
        }
        jobs = {f"{p} {name}": job for name in passes for p, job in passes[name].items()}
        times = median_times(jobs | copy_jobs(self.moved["forward"], self.device), self.device)
        copy_rate = self.moved["forward"] / min(times["copy"], times["neg"])

        def time_of(label: str, name: str) -> float:
            if label == "backward":
                return time_of("both", name) - time_of("recording", name)
            return times[f"{label} {name}"]

        return {
            "ms": {p: {name: time_of(p, name) for name in functions} for p in self.moved},
            "gb_per_s": {p: size / time_of(p, "op") / 1e6 for p, size in self.moved.items()},
            "copy_gb_per_s": copy_rate / 1e6,
            "peak_mib": {name: size / 2**20 for name, size in peaks.items()},
        }


def measure_host(subject: Any, device: str) -> dict[str, dict[str, float]]:
    """The microseconds of a small call, beside the same kernel behind torch's custom_op."""
    dtype = torch.float32 if torch.float32 in subject.op.dtypes else subject.op.dtypes[-1]
    arguments = subject.arguments(subject.first_case, dtype, device)
    schema = str(subject.schema).split("::")[1].removeprefix(subject.op.name)
    peer = torch.library.custom_op(
        f"peer::{subject.op.name}", subject.overload.__call__, mutates_args=(), schema=schema
    )

    def save(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
        ctx.save_for_backward(*(x for x in inputs if isinstance(x, Tensor)))

    peer.register_autograd(lambda ctx, *grads: None, setup_context=save)
    named = {argument.name for argument in subject.schema.arguments if argument.kwarg_only}
    tensors = [spec.name for spec in subject.op.inputs]
    module = subject.module(**{name: x for name, x in arguments.items() if name not in tensors})
    found = {}
    for label, given in (("no grad", arguments), ("recording", subject.with_grad(arguments))):
        values = [x for name, x in given.items() if name not in named]
        keywords = {name: given[name] for name in named}
        jobs = {
            "op": functools.partial(subject.function, *values, **keywords),
            "module": functools.partial(module, **{name: given[name] for name in tensors}),
            "behind custom_op": functools.partial(peer, *values, **keywords),
        }
        found[label] = {name: 1e3 * ms for name, ms in median_times(jobs, "cpu").items()}
    return found
