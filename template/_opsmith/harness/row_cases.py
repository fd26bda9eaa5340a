"""The default cases of an op whose tensors broadcast and have rows: a rowwise op or a scan."""

import torch

from . import broadcast_cases
from .broadcast_cases import allowed
from .calls import tensors_of
from .cost import longest
from .scalars import scalar_values

keys = broadcast_cases.keys
# Lanes of a warp, whole packs, several warps, and a last partial pack.
LENGTHS = (1, 8, 33, 96, 1000, 1025)
# For a scan: about a saved state, and about a tile.
STEPS = (1, 16, 17, 96, 133)


def _whole(subject):
    return [spec.name for spec in subject.op.inputs if not spec.per_row]


def _sized(subject, shapes):
    """These shapes, with a last dimension added for each vector."""
    lasts = {spec.name: [spec.components] * (spec.components > 0) for spec in subject.op.inputs}
    return {name: (*shape, *lasts[name]) for name, shape in shapes.items()}


def _broadcast_shape(subject, shapes):
    given = {name: shape for name, shape in shapes.items() if shape is not None}
    return torch.broadcast_shapes(*(subject.op.spec(n).leading(s) for n, s in given.items()))


def shapes(subject, case):
    """A tensor that a case leaves out has the shape of the first that it gives, or of its rows."""
    case = case | {name: tuple(x.shape) for name, x in tensors_of(case).items()}
    given = [{name: case[name]} for name in _whole(subject) if case.get(name) is not None]
    first = _broadcast_shape(subject, given[0]) if given else _shape(subject)
    found = {name: case.get(name, shape) for name, shape in _all(subject, first).items()}
    whole, scalars = _broadcast_shape(subject, found), subject.scalars_of(case)
    rows = {s.name: subject.op.rows_shape(s, whole, scalars) for s in subject.op.inputs}
    usual = _sized(subject, rows) | found
    return {name: case.get(name, shape) for name, shape in usual.items()}


filled = shapes


def broadcast(subject, arguments):
    """The op broadcasts before it reduces, which a reference would not do by itself."""
    given = {name: arguments[name] for name in _whole(subject) if arguments[name] is not None}
    shapes = _all(subject, _broadcast_shape(subject, {n: x.shape for n, x in given.items()}))
    return {name: x.expand(shapes[name]) for name, x in given.items()}


def is_valid(subject, case):
    try:
        found = shapes(subject, case)
        inputs = {
            spec.name: None
            if (shape := found[spec.name]) is None
            else torch.empty(shape, dtype=spec.dtype(subject.op.dtypes[0]), device="meta")
            for spec in subject.op.inputs
        }
        subject.op.forms(inputs | subject.scalars_of(case))
    except (RuntimeError, ValueError):
        return False
    return True


def _row(subject):
    """The rank of the default cases, and the row's dimensions in it."""
    ends = [subject.scalars.get(end, end) for end in subject.op.along]
    rank = max(4, *(end + 1 if end >= 0 else -end for end in ends))
    return rank, subject.op.row_dims(rank, subject.scalars)


def _shape(subject, length=None, others=(2, 3, 2, 5)):
    """The row's last dimension has this length. `others` are the last sizes."""
    rank, row = _row(subject)
    sizes = [*[2] * (rank - len(others)), *others]
    if length is not None:
        sizes[row.start : row.stop] = [*[2 if length == 96 else 1] * (len(row) - 1), length]
    return tuple(sizes)


def _all(subject, shape):
    return _sized(subject, dict.fromkeys(_whole(subject), shape))


def _one(subject, shape, name, own):
    """All have this shape, except for one input."""
    return _all(subject, shape) | _sized(subject, {name: own})


def _lengths(subject):
    return STEPS if subject.op.pattern == "scan" else LENGTHS


def first_case(subject):
    first = _all(subject, _shape(subject, others=(2, 5, 3, 6)))
    return allowed(subject, first) or next(iter(subject.own_cases), None)


def _weight(subject, shape):
    """The shape of what is the same for every row."""
    row = _row(subject)[1]
    return tuple(size if dim in row else 1 for dim, size in enumerate(shape))[row.start :]


def _broadcast_cases(subject):
    """Each input broadcast in several ways, and then all but the first as weights."""
    names, cases = _whole(subject), []
    small, large = _shape(subject), _shape(subject, 96, (5, 7, 6, 8))
    for name in names[1:]:
        partly = tuple(size if dim % 2 else 1 for dim, size in enumerate(small))
        each = (small[0], *[1] * (len(small) - 2), small[-1])
        cases += [_one(subject, small, name, own) for own in (each, partly, ())]
    for shape in (small, large, _shape(subject, _lengths(subject)[-1], (1, 3, 3, 1))):
        cases.append(_one(subject, _weight(subject, shape), names[0], shape))
    rows = [spec.name for spec in subject.op.inputs if spec.per_row]
    return cases * (len(names) > 1) + [_one(subject, small, name, ()) for name in rows]


def more_cases(subject):
    first, (rank, row) = _all(subject, _shape(subject)), _row(subject)
    sizes = [_shape(subject, length) for length in _lengths(subject)]
    sizes += [_shape(subject, 12, (3, 8, 10, 16))]
    outside = [dim for dim in range(rank) if dim not in row]
    sizes += [tuple(2 * (dim != empty) for dim in range(rank)) for empty in outside[:1]]
    cases = [_all(subject, shape) for shape in sizes]
    if subject.scalars:
        varied = scalar_values(subject.schema, varied=True)
        cases.append(first | {n: x for n, x in varied.items() if n not in subject.op.along})
    for name in {*subject.op.along} & {*subject.scalars}:
        cases += [first | {name: dim} for dim in (0, 1, -1)]
    cases += [{**first, spec.name: None} for spec in subject.op.inputs if spec.optional]
    cases = [
        c for c in cases + _broadcast_cases(subject) if subject.allows(c) and subject.affords(c)
    ]
    long = longest(
        subject, lambda n: allowed(subject, _all(subject, _shape(subject, n, (2, 1, 1, 1))))
    )
    return [case for i, case in enumerate([*cases, long]) if case and case not in cases[:i]]


def layout_cases(subject):
    small, last = _shape(subject), _whole(subject)[1:][-1:]
    weighted = _all(subject, small) | _sized(subject, dict.fromkeys(last, _weight(subject, small)))
    return [_all(subject, _shape(subject, 16, (3, 8, 2, 4))), weighted]


def with_batch(subject, size):
    rank, row = _row(subject)
    dim = next((dim for dim in range(rank) if dim not in row), 0)
    shape = _shape(subject)
    return [_all(subject, (*shape[:dim], size, *shape[dim + 1 :]))]


def benchmark_cases(subject):
    if subject.op.pattern == "scan":  # the reference is a Python loop over the steps
        return [_all(subject, _shape(subject, 256, (n, 16, 16, n))) for n in (32, 4)]
    is_last = _row(subject)[1].start == _row(subject)[0] - 1
    shapes = (
        [(2, 4, 2048, 4096), (1, 2, 512, 768)] if is_last else [(64, 128, 64, 64), (8, 32, 32, 32)]
    )
    return [_all(subject, _shape(subject, others=shape)) for shape in shapes]
