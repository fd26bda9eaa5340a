"""Usage: read_probes.py <engine> <op> <folder> <the CPU's probe> [<CUDA's probe>]

Makes an op's Plan from the markers in each probe: see csrc/opsmith/core/probe.h. Writes `probed.h`
for the kernels, and `probed.json` for the Python package and for people.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

MOST_REDUCTIONS = 8  # and as many sums in a scan
SUM = 1

Markers = set[tuple[str, int, int]]
Plan = dict[str, Any]


def read_markers(probe: Path) -> Markers:
    found = re.findall(rb"<opsmith (\w+) (\d+) (\d+)>", probe.read_bytes())
    if not found:
        raise ValueError("the compiler made no code of it. Check CXXFLAGS and CUDAFLAGS.")
    return {(name.decode(), int(a), int(b)) for name, a, b in found}


def twins_in(markers: Markers) -> list[tuple[int, int]]:
    """The pairs of differentiable inputs whose gradients are always equal."""
    pairs = sorted((a, b) for fact, a, b in markers if fact == "pair")
    return [(a, b) for a, b in pairs if ("differs", a, b) not in markers]


def plan_rows(markers: Markers) -> Plan:
    def values(name: str, first: int = 0) -> list[int]:
        return [b for fact, a, b in markers if (fact, a) == (name, first)]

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


def rowwise(markers: list[Markers]) -> dict[str, Any]:
    plans = [*map(plan_rows, markers)]
    # The fake kernel has one shape for both devices.
    saved = {"saved": max(plan["saved"] for plan in plans)}
    return {"cpu": plans[0] | saved, "cuda": plans[-1] | saved, "twins": twins_in(markers[0])}


def plan_scan(markers: Markers) -> Plan:
    facts = [fact for fact, _, _ in markers]
    if "fits" not in facts:
        raise ValueError(f"a step may have at most {MOST_REDUCTIONS} sums.")
    return {
        "sums": facts.count("sum"),
        "is_affine": "curved" not in facts and "mixes" not in facts,
        "mixes_components": "mixes" in facts,
    }


def scan(markers: list[Markers]) -> dict[str, Any]:
    return {"cpu": plan_scan(markers[0]), "cuda": plan_scan(markers[-1])}


def initializer(plan: Plan) -> str:
    fields = "".join(f"    .{name} = {json.dumps(value)},\n" for name, value in plan.items())
    return fields.translate(str.maketrans("[]", "{}"))


def main(engine: str, op: str, folder: Path, probes: list[Path]) -> None:
    try:
        facts = {"rowwise": rowwise, "scan": scan}[engine]([*map(read_markers, probes)])
    except ValueError as error:
        sys.exit(f"ops/{op}/kernel.h: error: {error}")
    cpu, cuda = initializer(facts["cpu"]), initializer(facts["cuda"])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "probed.json").write_text(json.dumps(facts))
    (folder / "probed.h").write_text(
        f"// Proved of ops/{op}/kernel.h.\n#pragma once\n\n"
        f"namespace opsmith::{op}_op::glue {{\n"
        f"inline constexpr detail::{engine}::Plan kProbed{{\n"
        f"#if defined(__CUDACC__)\n{cuda}#else\n{cpu}#endif\n}};\n}}\n"
    )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), [*map(Path, sys.argv[4:])])
