"""The default cases of an op whose tensors broadcast."""

import torch

from .calls import tensors_of
from .cost import longest
from .scalars import scalar_values

SMALL = (2, 3, 2, 5)
# Rows of whole vectors, and enough of them for several tiles and blocks.
ALIGNED = (3, 8, 10, 16)


def shapes(subject, case):
    """A tensor that a case leaves out has the shape of the first that it gives."""
    case = case | {name: tuple(x.shape) for name, x in tensors_of(case).items()}
    names = [spec.name for spec in subject.op.inputs]
    first = next((case[name] for name in names if case.get(name) is not None), SMALL)
    return {name: case.get(name, first) for name in names}


filled = shapes


def is_valid(subject, case):
    """The harness makes only shapes that broadcast, but build_case() may change some."""
    try:
        torch.broadcast_shapes(*(s for s in shapes(subject, case).values() if s is not None))
    except (RuntimeError, ValueError):
        return False
    return True


def keys(subject):
    return set()


def _all(subject, shape):
    return {spec.name: shape for spec in subject.op.inputs}


def allowed(subject, case):
    return case if subject.allows(case) else None


def first_case(subject):
    return allowed(subject, _all(subject, SMALL)) or next(iter(subject.own_cases), None)


def more_cases(subject):
    inputs, first = subject.op.inputs, _all(subject, SMALL)
    sizes = [ALIGNED, (), (0, 3), (1,), (31,), (33,), (1025,), (2, 1, 3, 2, 5)]
    cases = [_all(subject, shape) for shape in sizes]
    if subject.scalars:
        cases.append({**first, **scalar_values(subject.schema, varied=True)})
    cases += [{**first, spec.name: None} for spec in inputs if spec.optional]
    cases += _broadcast_cases(subject) if len(inputs) > 1 else []
    cases = [case for case in cases if subject.allows(case) and subject.affords(case)]
    cases.append(longest(subject, lambda size: allowed(subject, _all(subject, (size,)))))
    return [case for i, case in enumerate(cases) if case and case not in cases[:i]]


def _broadcast_cases(subject):
    inputs, cases = subject.op.inputs, []
    pairs = [
        (SMALL, (3, 1, 1)),
        (SMALL, (2, 1, 2, 1)),
        ((0, 3), (3,)),
        ((5, 6, 40, 32), (6, 1, 1)),
        ((700, 40), (40,)),
        ((20011,), ()),
    ]
    for turn in range(max(len(inputs), len(pairs))):
        for full, part in pairs if len(inputs) == 2 and turn < 2 else [pairs[turn % len(pairs)]]:
            cases.append({**_all(subject, full), inputs[turn % len(inputs)].name: part})
    # Every input broadcast, and each in its own way.
    ways = [(33, 1, 1), (1, 7), (9, 1)]
    cases.append({spec.name: ways[i % len(ways)] for i, spec in enumerate(inputs)})
    return cases


def layout_cases(subject):
    aligned, last = _all(subject, ALIGNED), subject.op.inputs[-1].name
    return [aligned, {**_all(subject, SMALL), last: (3, 1, 5)}]


def with_batch(subject, size):
    return [_all(subject, (size, *SMALL[1:]))]


def benchmark_cases(subject):
    return [_all(subject, (32, 128, 128, 128)), _all(subject, (8, 32, 64, 64))]
