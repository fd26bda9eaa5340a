"""What the planner made of a gather or a scatter, for one call."""

import importlib
import json
from typing import Any

import torch

from harness.shaped_cases import filled, sizes_of


def describe_plan(
    package: str, subject: Any, arguments: dict[str, Any], device: str, layout: str
) -> list[str]:
    """How each tensor is reached, and then the hint that would help. Empty for other patterns."""
    built = importlib.import_module(f"{package}._opsmith.library").BUILT
    path = built / f"_{subject.op.name}_plan.json"
    if not path.exists():
        return []
    if any(getattr(x, "dtype", None) == torch.float64 for x in arguments.values()):
        return ["float64 takes the general kernel"]
    plan, sizes = json.loads(path.read_bytes()), sizes_of(subject, filled(subject, arguments))
    for variant in plan["variants"]:
        if all(sizes.evaluate(name) == value for name, value in variant["values"].items()):
            break
    else:
        return [f"This takes the general kernel. {plan['refusal']}"]
    lines: list[str] = variant[device].get(layout) or variant[device]["NCHW"]
    short = [name for name, side in variant["sides"].items() if 2 * sizes.evaluate(name) <= side]
    if not (hints := [*variant["hints"], *short]):
        return lines
    values = variant["values"] | {name: sizes.evaluate(name) for name in hints}
    entries = (f"{json.dumps(name) if '[' in name else name}: {n}" for name, n in values.items())
    return [*lines, f"hint: specialize: {{{', '.join(entries)}}}"]
