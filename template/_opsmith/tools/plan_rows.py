"""Usage: plan_rows.py <op> <folder> <the CPU's probe> [<CUDA's probe>]

Makes a rowwise op's Plan from the markers in each probe: see csrc/opsmith/rowwise/probe.h. Writes
`row_plan.h` for the kernels, and `row_plan.json` for the Python package.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

MOST_REDUCTIONS = 8
SUM = 1

Markers = set[tuple[str, int, int]]


def read_markers(probe: Path) -> Markers:
    found = re.findall(rb"<opsmith (\w+) (\d+) (\d+)>", probe.read_bytes())
    return {(name.decode(), int(a), int(b)) for name, a, b in found}


def twins_in(markers: Markers) -> list[tuple[int, int]]:
    """The pairs of differentiable inputs whose gradients are always equal."""
    pairs = sorted((a, b) for fact, a, b in markers if fact == "pair")
    return [(a, b) for a, b in pairs if ("differs", a, b) not in markers]


def read_plan(markers: Markers) -> dict[str, Any]:
    def values(name: str, first: int = 0) -> list[int]:
        return [b for fact, a, b in markers if (fact, a) == (name, first)]

    if not values("compiled"):
        raise ValueError("the compiler made no code of it. Check CXXFLAGS and CUDAFLAGS.")
    if not values("fits"):
        raise ValueError(f"a kernel may have at most {MOST_REDUCTIONS} reductions.")
    if {*values("varies", 2)} - {*values("varies", 1)}:
        raise ValueError(
            "only some elements of a row may reach a reduction. Call it outside the branch, as in "
            "op.sum(where(condition, term, 0)), or declare what the branch tests per_row."
        )
    count = max((k + 1 for k in range(MOST_REDUCTIONS) if values("kind", k)), default=0)
    kinds = [sum(values("kind", k)) or SUM for k in range(count)]
    rounds: list[int] = []
    for k in range(count):
        rounds.append(max((rounds[earlier] + 1 for earlier in values("needs", k)), default=0))
    slopes = [sum(1 << d for d in values("slope", k)) for k in range(MOST_REDUCTIONS + 1)]
    return {
        "reductions": count,
        "round": rounds,
        "kinds": kinds,
        "slopes": slopes,
        "saved": sum(1 if kind == SUM else 3 for kind in kinds) if values("backward") else 0,
        "is_uniform": not values("varies"),
        "uses_position": bool(values("position")),
    }


def initializer(plan: dict[str, Any]) -> str:
    fields = "".join(f"    .{name} = {json.dumps(value)},\n" for name, value in plan.items())
    return fields.translate(str.maketrans("[]", "{}"))


def main(op: str, folder: Path, probes: list[Path]) -> None:
    markers = [*map(read_markers, probes)]
    try:
        plans = [*map(read_plan, markers)]
    except ValueError as error:
        sys.exit(f"ops/{op}/kernel.h: error: {error}")
    # The fake kernel has one shape for both devices.
    saved = max(plan["saved"] for plan in plans)
    cpu, cuda = (plan | {"saved": saved} for plan in (plans[0], plans[-1]))
    folder.mkdir(parents=True, exist_ok=True)
    facts = {"cpu": cpu, "cuda": cuda, "twins": twins_in(markers[0])}
    (folder / "row_plan.json").write_text(json.dumps(facts))
    (folder / "row_plan.h").write_text(
        f"// Planned from ops/{op}/kernel.h.\n#pragma once\n\n"
        f"namespace opsmith::{op}_op::glue {{\n"
        "inline constexpr detail::rowwise::Plan kRowPlan{\n"
        f"#if defined(__CUDACC__)\n{initializer(cuda)}#else\n{initializer(cpu)}#endif\n}};\n}}\n"
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [*map(Path, sys.argv[3:])])
