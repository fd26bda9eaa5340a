"""The default cases of an op with declared shapes: seeded draws that the declaration allows."""

import importlib
import math
import random

import pytest

from .scalars import scalar_values

MAX_NUMEL = 400_000
MAX_WORK = 10**7
SMALL_SIZES = range(2, 10)


def _sizes(subject, case):
    runtime = importlib.import_module(f"{subject.op.namespace}._opsmith.shaped")
    return runtime.Sizes(subject.op, {**case, **subject.scalars_of(case)})


def shapes(subject, case):
    """Each input's shape. Sizes that a case leaves out are those of the first default case."""
    if not case.keys() >= subject.op.bound.keys():
        case = {**{name: subject.cases[0][name] for name in subject.op.bound}, **case}
    sizes = _sizes(subject, case)
    batch = case.get("batch", 2)
    batch = (batch,) if isinstance(batch, int) else batch
    return {
        spec.name: None if spec.name in case else (*batch * spec.batched, *sizes.dims(spec))
        for spec in subject.op.inputs
    }


def keys(subject):
    return {*subject.op.bound, "batch"}


def _is_usable(subject, case, may_be_empty):
    try:
        sizes = _sizes(subject, case)
        counts = [math.prod(sizes.dims(s)) for s in (*subject.op.inputs, *subject.op.outputs)]
    except RuntimeError:
        return False
    # A long dimension must not meet another, as it would in a loop over every pair.
    tensors = (*subject.op.inputs, *subject.op.outputs)
    axes = {text: size for s in tensors for text, size in zip(s.dims, sizes.dims(s), strict=True)}
    if max(axes.values(), default=0) > 1000 and math.prod(axes.values()) > MAX_WORK:
        return False
    return max(counts) <= MAX_NUMEL and (may_be_empty or min(counts) > 0)


def _usual_scalars(subject):
    """Those of the user's first case, which may be far cheaper to test than the defaults."""
    first = subject.own_cases[0] if subject.own_cases else {}
    return {name: value for name, value in first.items() if name in subject.scalars}


def _draw(subject, rng, fixed, choices=SMALL_SIZES, varied=False, tries=300):
    """Sizes differ from each other where they can, so that a swap shows."""
    names = subject.size_names
    for attempt in range(tries):
        distinct = attempt < tries / 2 and len(names) <= len(choices)
        sizes = rng.sample(choices, len(names)) if distinct else rng.choices(choices, k=len(names))
        case = {**_usual_scalars(subject), **dict(zip(names, sizes, strict=True))}
        if varied:
            for name, value in scalar_values(subject.schema, varied=True).items():
                if isinstance(value, list):
                    value = [x + (rng.random() < 0.3) for x in value]
                if rng.random() < 0.75:
                    case[name] = value
        if _is_usable(subject, {**case, **fixed}, any(fixed.get(name) == 0 for name in names)):
            return {**case, **fixed}
    return None


def _first(subject):
    rng = random.Random(0)
    for choices in (SMALL_SIZES, range(1, 33), [1, 2, 3, 4, 8, 16, 32, 64, 128, 256]):
        if case := _draw(subject, rng, {"batch": (2,)}, choices, tries=2000):
            return case
    if subject.own_cases and subject.own_cases[0].keys() >= subject.op.bound.keys():
        return subject.own_cases[0]
    pytest.exit(f"no small sizes suit {subject.op.name}: give every size in CASES, in reference.py")


def test_cases(subject):
    rng, names, first = random.Random(1), subject.size_names, _first(subject)
    cases = [first, _draw(subject, rng, subject.scalars)]
    cases += [_draw(subject, rng, {}, varied=True) for _ in range(4 if subject.scalars else 1)]
    cases += [{**first, spec.name: None} for spec in subject.op.inputs if spec.optional]
    # Edges of warps and tiles, and enough elements for many blocks.
    for name in names:
        cases += [_draw(subject, rng, {name: size}, range(2, 6)) for size in (1, 31, 33, 300)]
        cases.append(_draw(subject, rng, {name: 65537}, range(1, 3), tries=30))
    cases.append(_draw(subject, rng, {}, range(9, 20)))
    if any(spec.batched for spec in subject.op.inputs):
        cases += [{**first, "batch": batch} for batch in [(), (2, 3), (0,)]]
    elif names and all(spec.dims[:1] == names[:1] for spec in subject.op.outputs):
        cases.append(_draw(subject, rng, {names[0]: 0}))
    return [case for case in cases if case is not None]


def layout_cases(subject):
    first = subject.cases[0]
    batched = any(spec.batched for spec in subject.op.inputs)
    return [{**first, "batch": (2, 3)}, first] if batched else [first]


def benchmark_cases(subject):
    """Sizes doubled in turn, up to some ten million elements in a tensor."""
    case = dict(subject.cases[0])
    for name in subject.size_names * 24:
        larger = {**case, name: 2 * case[name]}
        try:
            sizes = _sizes(subject, larger)
            tensors = (*subject.op.inputs, *subject.op.outputs)
            case = larger if max(math.prod(sizes.dims(s)) for s in tensors) < 2**24 else case
        except RuntimeError:
            continue
    return [case]
