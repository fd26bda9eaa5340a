"""Checks each op, then times it beside its reference, eager and compiled, and beside `copy_`."""

import argparse
import ast
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from arrangements import ARRANGEMENTS
from contest import Contest, contenders, measure_host
from harness import crashes
from harness.calls import describe, tensors_of
from harness.compare import check_call
from harness.subject import load_subject
from plans import describe_plan
from report import draw_chart, tables

OWN = ["op", "module", "op-compiled"]


def parse(names: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu", choices=["cpu", "cuda"])
    add("--ops", nargs="+", default=names, choices=names)
    dtypes = ["float32", "bfloat16", "float16", "float64"]
    add("--dtypes", nargs="+", default=dtypes[:2], choices=dtypes)
    add("--layouts", nargs="+", default=["NCHW", "NHWC"], choices=ARRANGEMENTS)
    add("--peers", nargs="*", help="of eager, compiled, module, op-compiled and those in PEERS")
    add("--cases", nargs="+", type=ast.literal_eval, help="dicts to time in place of BENCHMARKS")
    add("--smallest", action="store_true", help="time only the last case")
    add("--output", type=Path, default=Path("build/bench"), help="for results.json and chart.svg")
    return parser.parse_args()


def calls_of(subject: Any, options: argparse.Namespace) -> list[tuple[Any, Any, torch.dtype, str]]:
    cases = subject.benchmarks
    if options.cases:
        cases = [case for case in options.cases if not subject.unknown_keys(case)]
    dtypes = [getattr(torch, name) for name in options.dtypes]
    dtypes = [dtype for dtype in dtypes if dtype in subject.op.dtypes] or subject.op.dtypes
    return [
        (subject, case, dtype, layout)
        for case, dtype, layout in itertools.product(
            cases[-1:] if options.smallest else cases, dtypes, options.layouts
        )
        if layout != "NHWC" or len(options.layouts) == 1 or subject.has_images(case)
    ]


def as_json(case: dict[str, Any]) -> dict[str, Any]:
    """A tensor's shape stands for the tensor."""
    return case | {name: list(x.shape) for name, x in tensors_of(case).items()}


def usual_peers(subject: Any) -> list[str]:
    """torch.compile unrolls a scan's loop, which would take it many minutes."""
    is_loop = subject.op.pattern == "scan" and subject.compilable is subject.plain_reference
    return ["eager", *["compiled"] * (not is_loop), *subject.peers]


def time_call(
    subject: Any, case: Any, dtype: torch.dtype, layout: str, options: argparse.Namespace
) -> dict[str, Any]:
    torch.compiler.reset()
    known = contenders(subject)
    names = usual_peers(subject) if options.peers is None else options.peers
    if unknown := [name for name in names if name not in known]:
        raise SystemExit(f"{subject.op.name} has no peer {unknown[0]}: use {', '.join(known)}")
    functions = {name: known[name] for name in ("op", *names)}

    check_call(subject, subject.arguments(subject.first_case, dtype, options.device), dtype)
    with torch.device(options.device):
        arguments = subject.arguments(case, dtype, options.device)
    contest = Contest(subject, arguments, ARRANGEMENTS[layout])
    # In 16 bits the peers round every step, so only the op is held to the reference.
    checked = {name: f for name, f in functions.items() if name in OWN or dtype.itemsize > 2}
    contest.check(checked, dtype)
    call: dict[str, Any] = {"op": subject.op.name, "case": as_json(case)}
    call["arguments"] = describe(arguments)
    package = subject.function.__module__.partition(".")[0]
    call["plan"] = describe_plan(package, subject, arguments, options.device, layout)
    return call | {"dtype": str(dtype)[6:], "layout": layout} | contest.measure(functions)


@crashes.watched()
def main(package: str, names: Sequence[str]) -> None:
    options = parse(names)
    on_gpu = options.device == "cuda"
    hardware = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    subjects = [load_subject(package, name) for name in options.ops]
    for case in options.cases or []:
        if all(subject.unknown_keys(case) for subject in subjects):
            raise SystemExit(f"--cases: no op has all the arguments and sizes of {case}")
    results: dict[str, Any] = {
        "machine": f"{hardware}, torch {torch.__version__}",
        "host_us": {s.op.name: measure_host(s, options.device) for s in subjects},
        "calls": [],
    }
    options.output.mkdir(parents=True, exist_ok=True)
    progress = tqdm([call for s in subjects for call in calls_of(s, options)], leave=False)
    for subject, case, dtype, layout in progress:
        progress.set_description(f"{subject.op.name} {as_json(case)} {str(dtype)[6:]} {layout}")
        results["calls"].append(time_call(subject, case, dtype, layout, options))
        (options.output / "results.json").write_text(json.dumps(results, indent=2))
    print(tables(results))
    draw_chart(results, options.output / "chart.svg")
    print(f"\nresults.json and chart.svg are in {options.output}")
