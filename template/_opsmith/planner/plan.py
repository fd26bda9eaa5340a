"""Plans one op. In order:

    reader.py      runs kernel.h on symbols, which gives its terms
    gradients.py   derives the terms of backward
    stages.py      turns each scatter that it can into a gather, with inversion.py
    kernels.py     groups the sums into kernels, with memory.py and tiles.py
    body.py        prints each kernel, and launchers.py the code that chooses and launches them

This is done once for each entry of `specialize`, and once for all other calls.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .declaration import Declaration
from .host import on_host
from .kernels import Kernel, group, tiled
from .launchers import CPU, CUDA, Choice, Device, Source, block
from .memory import Layout
from .packs import packed
from .passes import Passes
from .report import describe_tensors, describe_threads, tiled_sizes, worth_specializing
from .source import Unreadable, read_tokens
from .stages import Stage
from .syntax import Node, parse
from .tiles import Estimate, Limits

Files = dict[str, str]

SOURCES = {"cpu": (CPU, "cpu.cpp"), "cuda": (CUDA, "cuda.cu")}
DTYPES = {"float32": ("float", 4), "bfloat16": ("BFloat16", 2), "float16": ("Half", 2)}
LIMITS = {
    "cuda": Limits(accumulators=56, values=112, instructions=900, along_memory=4),
    "cpu": Limits(accumulators=10, values=48, instructions=300, along_memory=1),
}
MOST_JOINED = {"cuda": 81, "cpu": 4}
MOST_IN_WIDE_PACKS = 48  # accumulators. Past that, 16-bit kernels take packs of 4 and not of 8


@dataclass
class Variant:
    """The passes for one entry of `specialize`, or for none."""

    values: Mapping[str, int]
    declaration: Declaration
    passes: dict[str, list[Stage]]
    has_packs: bool
    report: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    sides: dict[str, int] = field(default_factory=dict)  # the longest tile along each size

    @classmethod
    def read(
        cls,
        names: Mapping[str, Node | Unreadable],
        answers: Mapping[str, Any],
        values: Mapping[str, int],
    ) -> "Variant":
        declaration = Declaration(answers, values)
        passes = Passes(names, declaration)
        stages = {"forward": passes.forward()}
        if any(x.differentiable for x in passes.tensors(passes.inputs)):
            stages["backward"] = passes.backward()
        # An op that lists its usual values gets only the plainest kernels for the others.
        return cls(values, declaration, stages, bool(values) or not answers["variants"])

    @property
    def layouts(self) -> dict[Layout, str]:
        """Each that a call may have, with the test for it."""
        tensors = self.declaration.answers["tensors"]
        free = [
            i
            for i, x in enumerate(tensors)
            if x["layout"] == "automatic" and len(x["shape"]) in (4, 5)
        ]
        if not free or not (tensors[0]["optional"] or len(tensors[0]["shape"]) in (4, 5)):
            return {Layout(False): ""}
        test = f"call.is_channels_last({free[0]})"
        return {Layout(False): f" && !{test}", Layout(True): f" && {test}"}

    @property
    def condition(self) -> str:
        tests = [
            f"params.{name.replace('[', '.values[')} == {n}" for name, n in self.values.items()
        ]
        divisors = [x for x in self.declaration.divisors if x.op != "constant" or x.value <= 0]
        tests += [f"({on_host(x)}) > 0" for x in dict.fromkeys(divisors)]
        return " && ".join(tests) or "true"

    def choices(self, kernel: Kernel, device: Device, sizes: Sequence[int]) -> dict[int, Choice]:
        """For each size of a real, in bytes."""
        limits = LIMITS[device.name]
        plain = tiled(kernel, limits, device.lanes)
        found = {}
        by_pack: dict[int, Kernel] = {}
        for size in sizes:
            found[size] = [plain]
            if device is CPU or not self.has_packs:
                continue
            for pack in (8, 4) if size == 2 and not kernel.is_atomic else (4,):
                if not (wide := packed(kernel, pack)):
                    continue
                held = Estimate(wide.sums, wide.outer, wide.vector, pack).accumulators(wide.tile)
                if pack == 4 or held <= MOST_IN_WIDE_PACKS:
                    by_pack[pack] = by_pack.get(pack) or tiled(wide, limits, device.lanes)
                    found[size] = [by_pack[pack], plain]
                    break
        return found

    def choosing(self, source: Source) -> Iterator[str]:
        """The lines that pick and run a pass."""
        dtypes = {
            name: DTYPES[name] for name in self.declaration.answers["dtypes"] if name in DTYPES
        }
        if source.device is CPU and self.values:  # to save build time
            dtypes = {name: row for name, row in dtypes.items() if name == "float32"}
        sizes = sorted({size for _, size in dtypes.values()})
        report = self.report.setdefault(source.device.name, {})
        for layout, is_layout in self.layouts.items():
            lines = report.setdefault("NHWC" if layout.channels_last else "NCHW", [])
            for kind, stages in self.passes.items():
                planned = [
                    [
                        self.choices(kernel, source.device, sizes)
                        for kernel in group(stage, layout, MOST_JOINED[source.device.name])
                    ]
                    for stage in stages
                ]
                for choice in (choice for stage in planned for choice in stage if sizes):
                    best = choice[sizes[-1]][0]
                    lines.append(f"{kind}, {describe_threads(best)}")
                    lines += [f"  {line}" for line in describe_tensors(best, layout)]
                    for name, side in tiled_sizes(choice[sizes[-1]][-1]).items():
                        self.sides[name] = max(side, self.sides.get(name, 0))
                cases = []
                for dtype, (type, size) in dtypes.items():
                    name = source.steps(kind, [[c[size] for c in stage] for stage in planned], size)
                    cases.append(
                        f"if (call.is(DType::{dtype})) return {name}<{type}>(call, params);"
                    )
                yield block(f"if (call.is(Pass::{kind}){is_layout})", cases)

    def hints(self) -> list[str]:
        stages = self.passes["forward"]
        return worth_specializing([one for stage in stages for one in stage], self.declaration)


def _files(op: str, variants: Sequence[Variant], devices: Sequence[str], refusal: str) -> Files:
    files = {}
    for device, file in map(SOURCES.__getitem__, devices):
        source = Source(device)
        choosing = [block(f"if ({v.condition})", [*v.choosing(source)]) for v in variants]
        files[file] = source.text(op, choosing)
    covers_all = any(not variant.values for variant in variants)
    reports = [
        {"values": v.values, "hints": v.hints(), "sides": v.sides, **v.report} for v in variants
    ]
    return files | {
        "plan.h": f"#define OPSMITH_IS_PLANNED {str(covers_all).lower()}\n",
        "plan.json": json.dumps({"refusal": refusal, "variants": reports}, indent=2),
    }


def plan_files(
    answers: Mapping[str, Any], root: Path, devices: Sequence[str], read: list[Path]
) -> Files:
    """The text of each file by its name. The user's files that it reads are added to `read`."""
    op, variants, refusal = answers["name"], [], ""
    wanted: list[dict[str, int]] = [*sorted(answers["variants"], key=len, reverse=True), {}]
    try:
        names = parse(read_tokens(root / "ops" / op / "kernel.h", root, read))
        for values in wanted:
            try:
                variants.append(Variant.read(names, answers, values))
            except Unreadable as error:
                refusal = str(error)
        return _files(op, variants, devices, refusal)
    except Unreadable as error:
        return _files(op, [], devices, str(error))
    except Exception as error:  # most likely on C++ that is wrong, which the compiler will explain
        return _files(op, [], devices, f"kernel.h: the planner failed with {error!r}")
