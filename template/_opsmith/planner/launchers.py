"""Prints a device's source file: each kernel, its launcher, and the choice between them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from textwrap import indent

from .body import Body
from .expr import ONE, ZERO, Expr, walk
from .host import on_host
from .inversion import is_rectangular
from .kernels import Kernel
from .memory import dense_dimensions, targets
from .report import describe_threads
from .terms import Tensor, index_of, is_looked_up, shape_of

# The kernels that can do one job, best first. The last takes any sizes.
Choice = list[Kernel]


@dataclass(frozen=True)
class Device:
    name: str
    header: str
    lanes: int
    signature: str


CUDA = Device(
    "cuda",
    "cuda.cuh",
    1,
    "__global__ void OPSMITH_BOUNDS @(const __grid_constant__ @_arguments a)",
)
CPU = Device(
    "cpu",
    "cpu.h",
    8,
    "OPSMITH_LANES_TARGET bool @(const @_arguments a, Range tasks, const Target* targets)",
)


def block(header: str, lines: Iterable[str], end: str = "}") -> str:
    return "\n".join([header + " {", *(indent(line, "  ") for line in lines), end])


def listed(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _operand(tensor: Tensor, shape: Sequence[Expr], order: Sequence[int], is_written: bool) -> str:
    if tensor.role == "temporary":
        sizes = listed(f"Index({on_host(size)})" for size in shape)
        dtype = "float32" if tensor.element == "acc" else tensor.element
        zeroed = ", kZeroed" * tensor.is_keys
        return f'call.temporary("{tensor.name}", DType::{dtype}, {sizes}, {listed(order)}{zeroed})'
    which = f"Role::{tensor.role}, {tensor.like}"
    if is_written:
        return f"call.result({which})"
    return f"call.input({which}, {listed(order)}, {dense_dimensions(shape, order)})"


def _written(kernel: Kernel) -> list[Tensor]:
    own = (x.value for x in targets(kernel.sums))
    return [*dict.fromkeys(y for x in own for y in (x, x.positions, x.ties) if y)]


def _launcher(kernel: Kernel, body: Body) -> list[str]:
    written, lines = _written(kernel), []
    if written and all((x.stands_for or x).role == "derivative" for x in written):
        lines.append(f"if (!call.needs({listed(x.like for x in written)})) return true;")
    lines += [f"if (({on_host(x)}) % {kernel.pack} != 0) return false;" for x in kernel.multiples]
    used = {**dict.fromkeys(kernel.orders), **body.alignments}
    for tensor in (tensor for tensor in used if tensor in body.shapes):
        source = _operand(tensor, body.shapes[tensor], kernel.orders[tensor], tensor in written)
        lines.append(f"const Operand {tensor.symbol} = {source};")
        if (width := body.alignments[tensor]) > 1:
            lines.append(f"if (!{tensor.symbol}.is_aligned({width})) return false;")
    if kernel.pack > 1:
        lines += [f"if (!takes_packs(target(call, {x.symbol}))) return false;" for x in body.atomic]
    spaces = (body.unrolled.outer, body.unrolled.split)
    extents = [listed(f"Index({on_host(body.extent_of(x))})" for x in space) for space in spaces]
    # Lanes should cover a cache line, or a whole row where they also write one.
    lanes = 32 if body.unrolled.holds_results else 8 if kernel.pack > 1 else 16
    flags = (str(lanes * body.is_along_sum), str(body.has_extremes).lower())
    largest = [f"{x.symbol}.numel()" for x in body.partial]
    lines.append(
        f"Work work = share_work({', '.join([*extents, *flags])}, {' + '.join(largest) or 0});"
    )
    if body.slab:
        lines.append(f"work.slabs = ({on_host(spaces[0][0].extent)}) / {on_host(body.slab)};")
    limits = "".join(f"\n    {x}," for x in body.arguments.magnitudes)
    lines.append(f"if (!work.fits || !fit({{{limits}}})) return false;")
    values = "".join(f"\n    {value}," for _, value in body.arguments.members)
    return [*lines, f"return run(call, kernel, @_arguments{{\n    work,{values}}});"]


class Source:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.names: dict[str, str] = {}  # by their text, so that equal kernels are compiled once
        self.printed: dict[tuple[Kernel, int], str] = {}

    def define(self, prefix: str, text: str) -> str:
        return self.names.setdefault(text, f"{prefix}_{len(self.names)}")

    def kernel(self, kernel: Kernel, real_bytes: int) -> str:
        """The call that launches it."""
        key = (kernel, real_bytes if kernel.pack > 1 else 4)
        if key not in self.printed:
            body = Body(kernel, self.device.lanes, key[1])
            members = (f"{type} {name};" for (type, _), name in body.arguments.members.items())
            launcher = "bool launch_@(Call& call, const Params& params, Entry<@_arguments> kernel)"
            parts = [
                block("struct @_arguments", ["Work work;", *members], "};"),
                f"// {describe_threads(kernel)}\ntemplate <class T>\n"
                + block(self.device.signature, body.lines),
                block(launcher, _launcher(kernel, body)),
            ]
            prefix = "_".join(tensor.name for tensor in _written(kernel)[:3]) or "checks"
            name = self.define(f"sum_{prefix}", "\n\n".join(parts))
            self.printed[key] = f"launch_{name}(call, params, {name}<T>)"
        return self.printed[key]

    def stage(self, choices: Sequence[Choice], real_bytes: int) -> str:
        calls = [" ||\n ".join(self.kernel(k, real_bytes) for k in choice) for choice in choices]
        run = " &&\n".join(f"({call})" for call in calls)
        if not (atomic := _atomic_results([choice[-1] for choice in choices])):
            return run
        results = "".join(f"\n    {result}," for result in atomic)
        return block(f"with_atomic_sums(call, {{{results}}}, [&]", [f"return {run};"], "})")

    def steps(self, prefix: str, stages: Sequence[Sequence[Choice]], real_bytes: int) -> str:
        lines = [
            f"if (!({self.stage(stage, real_bytes)})) return false;" for stage in stages if stage
        ]
        header = "template <class T>\nbool @(Call& call, const Params& params)"
        return self.define(prefix, block(header, [*lines, "return true;"]))

    def text(self, op: str, choosing: Sequence[str]) -> str:
        definitions = [text.replace("@", name) for text, name in self.names.items()]
        used = sorted({*re.findall(r"fn::(\w+)", "".join(definitions))} - {"divide"})
        functions = [f"OPSMITH_FUNCTION({name}, {name})" for name in used]
        header = "bool launch_planned(const Launch& launch, const Params& params)"
        return "\n\n".join(
            [
                f"// Planned from ops/{op}/kernel.h by _opsmith/planner.\n"
                f'#include "glue/{op}/op.h"\n'
                f'#include "opsmith/derived/planned/{self.device.header}"',
                "namespace opsmith::detail::planned {",
                block("namespace fn", functions),
                "namespace {",
                f"using {op}_op::Params;",
                *definitions,
                block(
                    "bool choose(Call& call, const Params& params)", [*choosing, "return false;"]
                ),
                "}  // namespace\n}  // namespace opsmith::detail::planned",
                f"namespace opsmith::{op}_op::glue {{",
                block(header, ["return planned::try_plan(launch, params, planned::choose);"]),
                f"}}  // namespace opsmith::{op}_op::glue\n",
            ]
        )


def _atomic_results(kernels: Sequence[Kernel]) -> list[str]:
    """For each tensor: where it is, how many adds it gets, and whether the data says where to."""
    adds: dict[Tensor, Expr] = {}
    found: dict[Tensor, tuple[str, bool]] = {}
    for kernel in kernels:
        for one in (one for one in kernel.sums if one.is_atomic):
            for target in (x for x in targets([one]) if not x.value.is_keys):
                tensor = target.value
                count = prod((x.extent for x in one.kept if is_rectangular(x)), start=ONE)
                adds[tensor] = adds.get(tensor, ZERO) + count
                operand = _operand(tensor, shape_of(target), kernel.orders[tensor], True)
                is_sampled = any(x.op == "pixel" for x in walk(*index_of(target)))
                by_data = any(map(is_looked_up, index_of(target))) and not is_sampled
                found[tensor] = operand, by_data or found.get(tensor, ("", False))[1]
    return [
        listed([operand, f"Index({on_host(adds[tensor])})", str(by_data).lower()])
        for tensor, (operand, by_data) in found.items()
    ]
