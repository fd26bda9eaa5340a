"""Checks each op, then times it beside its reference, eager and compiled, and beside `copy_`."""

import argparse
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from timing import median_times
from torch import Tensor

from harness.compare import check_call, describe
from harness.layouts import channels_last
from harness.subject import as_tuple, load_subject

LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {"NCHW": lambda x: x, "NHWC": channels_last}


def size_of(tensors: Iterable[Any]) -> int:
    return sum(x.nbytes for x in tensors if isinstance(x, Tensor))


def measure(subject: Any, arguments: dict[str, Any], device: str, peers: Sequence[str]) -> None:
    """Prints a row for each pass. Its bytes are the least possible: each tensor moves once."""
    torch.compiler.reset()
    functions = {
        "op": subject.function,
        "eager": subject.plain_reference,
        "compiled": torch.compile(subject.plain_reference, dynamic=False),
    }
    functions = {name: functions[name] for name in ("op", *peers)}
    outputs = as_tuple(subject.function(**arguments))
    call, inputs = subject.closure(arguments)
    grads = [torch.randn_like(y) for y in call(*inputs)]
    forward_bytes = size_of([*arguments.values(), *outputs])
    backward_bytes = size_of([*arguments.values(), *grads, *inputs])

    def forward(function: Any) -> Callable[[], object]:
        call, inputs = subject.closure(subject.with_grad(arguments), function)
        return lambda: call(*inputs)

    def both(function: Any) -> Callable[[], object]:
        call, inputs = subject.closure(subject.with_grad(arguments), function)
        return lambda: torch.autograd.grad(call(*inputs), inputs, grads)

    source = torch.rand((forward_bytes // 8192 + 1) * 1024, device=device)
    target = torch.empty_like(source)
    passes = {"forward": forward, "both": both} if inputs else {"forward": forward}
    jobs = {f"{p} {name}": make(f) for p, make in passes.items() for name, f in functions.items()}
    # In a CUDA graph, a large copy_ may go to the slower copy engine. A kernel shows the limit.
    jobs |= {"copy": lambda: target.copy_(source), "neg": lambda: torch.neg(source, out=target)}
    times = median_times(jobs, device)
    copy_rate = 2 * source.nbytes / min(times["copy"], times["neg"])

    moved = {"forward": forward_bytes}
    if inputs:
        moved |= {"backward": backward_bytes, "both": forward_bytes + backward_bytes}
        for name in functions:
            times[f"backward {name}"] = times[f"both {name}"] - times[f"forward {name}"]
    for label, count in moved.items():
        rate = count / times[f"{label} op"]
        cells = "".join(f"{name} {times[f'{label} {name}']:8.3f} ms   " for name in functions)
        print(
            f"  {label:9}{cells}{rate / 1e6:6.0f} GB/s = {rate / copy_rate:4.0%} of copy_",
            flush=True,
        )


def measure_host(subject: Any, device: str) -> None:
    """Prints the wall time of a small call, beside the same kernel behind torch's custom_op."""
    dtype = torch.float32 if torch.float32 in subject.op.dtypes else subject.op.dtypes[-1]
    arguments = subject.arguments(subject.cases[0], dtype, device)
    schema = str(subject.schema).split("::")[1].removeprefix(subject.op.name)
    if any(argument.kwarg_only for argument in subject.schema.arguments):
        return
    peer = torch.library.custom_op(
        f"peer::{subject.op.name}", subject.overload.__call__, mutates_args=(), schema=schema
    )

    def save(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.save_for_backward(*(x for x in inputs if isinstance(x, Tensor)))

    peer.register_autograd(lambda ctx, *grads: None, setup_context=save)
    for label, given in (("no grad", arguments), ("recording", subject.with_grad(arguments))):
        calls = {"op": subject.function, "custom_op": peer}
        jobs = {name: functools.partial(call, *given.values()) for name, call in calls.items()}
        ours, theirs = (1e3 * time for time in median_times(jobs, "cpu").values())
        ratio = f"{ours / theirs:.2f} of custom_op's {theirs:.1f} us"
        print(f"{subject.op.name} host time, {label}: {ours:.1f} us, {ratio}")


def main(package: str, names: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--ops", nargs="+", default=names, choices=names)
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--layouts", nargs="+", default=list(LAYOUTS), choices=list(LAYOUTS))
    peers = ["eager", "compiled"]
    parser.add_argument("--peers", nargs="*", default=peers, choices=peers)
    parser.add_argument("--smallest", action="store_true", help="time only the last case")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    hardware = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    print(f"{hardware}, torch {torch.__version__}")

    for name in options.ops:
        subject = load_subject(package, name)
        measure_host(subject, options.device)
        dtypes = [d for d in subject.op.dtypes if str(d).removeprefix("torch.") in options.dtypes]
        cases = subject.benchmarks[-1:] if options.smallest else subject.benchmarks
        for case, dtype in itertools.product(cases, dtypes or subject.op.dtypes):
            check_call(subject, subject.arguments(subject.cases[0], dtype, options.device), dtype)
            dense = subject.arguments(case, dtype, options.device)
            tensors = {key: x for key, x in dense.items() if isinstance(x, Tensor)}
            has_channels = any(x.dim() in (4, 5) for x in tensors.values())
            for layout in options.layouts if has_channels else ["NCHW"]:
                arguments = dense | {key: LAYOUTS[layout](x) for key, x in tensors.items()}
                print(f"{name}({describe(arguments)}) {layout if has_channels else ''}")
                measure(subject, arguments, options.device, options.peers)
