"""Calls that reach each kernel that is planned for a gather or a scatter.

A *variant* is one combination of the values in `specialize`, such as {"K": 4, "stride[0]": 2}. The
empty one stands for an op's ordinary calls. Each is tried at odd sizes, which leave partial tiles,
and at multiples of 8, which alone reach the kernels that move 16 bytes at a time.
"""

import functools
import json
import random

import pytest
import torch

from .calls import random_grads, tensors_of
from .compare import check_call, expect
from .shaped_cases import draw_case, filled, is_usable, sizes_of
from .subject import ROOT

# Each size in turn takes each of these that the op allows, while the call stays small.
ODD, MULTIPLES = (3, 9), (8, 16)
SMALL_NUMEL = 40_000


def variants_of(subject):
    path = ROOT / "_opsmith/csrc/glue" / subject.op.name / "declaration.json"
    return json.loads(path.read_text())["variants"]


def name_of(variant):
    return ",".join(f"{name}={value}" for name, value in variant.items()) or "ordinary"


def _holds(subject, case, variant):
    sizes = sizes_of(subject, filled(subject, subject.complete(case)))
    return all(sizes.evaluate(name) == value for name, value in variant.items())


def _settings(subject, case, values):
    """The entries of a case that give bound sizes and scalar arguments these values."""
    scalars, settings = subject.scalars_of(case), {}
    for key, value in values.items():
        name, _, index = key.rstrip("]").partition("[")
        if index:
            settings.setdefault(name, list(scalars[name]))[int(index)] = value
        else:
            settings[name] = bool(value) if isinstance(scalars.get(name), bool) else value
    return settings


def _neighbours(subject, case, reach):
    """Cases that differ from this one in one size or int."""
    names = list(subject.size_names)
    for spec in subject.op.scalars:
        if spec.type in ("int", "SymInt") and not spec.optional and spec.length != 0:
            names += [f"{spec.name}[{i}]" for i in range(spec.length or 0)] or [spec.name]
    for value in reach:
        for name in names:
            yield case | _settings(subject, case, {name: value})


def _case_of(subject, variant):
    """The first case with the variant's values, and other changes if it needs them. Or None."""
    defined = {name: variant[name] for name, _ in subject.op.steps if name in variant}
    reached = {name: value for name, value in variant.items() if name not in defined}
    fixed = _settings(subject, subject.first_case, reached)
    case = subject.first_case | fixed
    for choices in (range(2, 10), range(1, 33), [1, 2, 4, 8, 16, 32, 64, 128, 256]):
        if case is None or not is_usable(subject, case):
            case = draw_case(subject, random.Random(0), fixed, choices)
    if case is None or not _holds(subject, case, reached):
        return None
    # A defined size cannot be set, so look for a change to what it is defined from.
    for name, value in defined.items():
        reached[name] = value
        reach = sorted({*range(65), *range(value, value + 17), *range(0, 17 * value, value or 1)})
        near = (c for c in [case, *_neighbours(subject, case, reach)] if is_usable(subject, c))
        if (case := next((c for c in near if _holds(subject, c, reached)), None)) is None:
            return None
    return case


def _resized(subject, case, variant, sizes):
    for size in sizes:
        for i, name in enumerate(reversed(subject.size_names)):
            # Odd sizes also differ from their neighbours, so that a swap shows.
            other = case | {name: size + 2 * (size % 2) * (i % 3)}
            if not (is_usable(subject, other) and _holds(subject, other, variant)):
                continue
            if (size == sizes[0] or subject.numel(other) <= SMALL_NUMEL) and subject.affords(other):
                case = other
    return case


@functools.cache
def _cases(subject, values):
    variant = dict(values)
    may_draw = subject.draws_cases and not tensors_of(subject.first_case)
    if not may_draw or (case := _case_of(subject, variant)) is None:
        return [case for case in subject.own_cases if _holds(subject, case, variant)][:2]
    return [_resized(subject, case, variant, sizes) for sizes in (ODD, MULTIPLES)]


def _channels_innermost(arguments):
    """The first tensor and those of its rank, with dimension 1 innermost in memory."""
    tensors = tensors_of(arguments)
    rank = next(iter(tensors.values())).dim()
    return {
        name: x.movedim(1, -1).contiguous().movedim(-1, 1)
        for name, x in tensors.items()
        if x.dim() == rank > 2
    }


class VariantChecks:
    def test_variant(self, subject, device, variant):
        cases = _cases(subject, tuple(variant.items()))
        if not cases:
            pytest.skip(f"no small call was found with {name_of(variant)}: add one to CASES")
        halves = [dtype for dtype in subject.op.dtypes if dtype.itemsize == 2]
        singles = [dtype for dtype in subject.op.dtypes if dtype == torch.float32]
        for dtype in singles + halves[-1:] or subject.op.dtypes:
            for case in cases:
                arguments = subject.arguments(case, dtype, device)
                grads = random_grads(subject, arguments)
                exact = expect(subject, arguments, dtype, grads).exact
                check_call(subject, arguments, dtype, grads, exact=exact)
                if moved := _channels_innermost(arguments):
                    check_call(subject, arguments | moved, dtype, exact=exact)
