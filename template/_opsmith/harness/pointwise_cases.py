"""The default cases of a pointwise op."""

from .scalars import scalar_values

SMALL = (2, 3, 2, 5)
# Rows of whole vectors, and enough of them for several tiles and blocks.
ALIGNED = (3, 8, 10, 16)


def shapes(subject, case):
    """A tensor that a case leaves out has the shape of the first that it gives."""
    names = [spec.name for spec in subject.op.inputs]
    first = next((case[name] for name in names if case.get(name) is not None), SMALL)
    return {name: case.get(name, first) for name in names}


def keys(subject):
    return set()


def _all(subject, shape):
    return {spec.name: shape for spec in subject.op.inputs}


def test_cases(subject):
    inputs = subject.op.inputs
    sizes = [SMALL, ALIGNED, (), (0, 3), (1,), (31,), (33,), (1025,), (65537,), (2, 1, 3, 2, 5)]
    cases = [_all(subject, shape) for shape in sizes]
    if subject.scalars:
        cases.append({**cases[0], **scalar_values(subject.schema, varied=True)})
    cases += [{**cases[0], spec.name: None} for spec in inputs if spec.optional]
    if len(inputs) == 1:
        return cases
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
    return [case for i, case in enumerate(cases) if case not in cases[:i]]


def layout_cases(subject):
    aligned, last = _all(subject, ALIGNED), subject.op.inputs[-1].name
    return [aligned, {**_all(subject, SMALL), last: (3, 1, 5)}]


def benchmark_cases(subject):
    return [_all(subject, (32, 128, 128, 128)), _all(subject, (8, 32, 64, 64))]
