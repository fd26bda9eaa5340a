"""The default cases of an op with declared shapes: seeded draws that the declaration allows."""

import functools
import importlib
import math
import random

from .calls import describe, tensors_of
from .cost import BUDGET, cost, longest
from .scalars import scalar_values

MAX_NUMEL = 400_000
MAX_WORK = 10**7
SMALL_SIZES = range(2, 10)
FIRST_SHARE = 0.1  # of the budget for one case, since the first runs some hundred times
BENCHMARK_NUMEL = 2**24
BENCHMARK_WORK = 2**31


def keys(subject):
    return {*subject.op.bound, "batch"}


def filled(subject, case):
    """The case with every size, and a tuple for `batch`.

    Tensors that it gives set their own sizes. Any still missing get small defaults.
    """
    case = dict(case)
    for spec in subject.op.inputs:
        if (x := tensors_of(case).get(spec.name)) is not None:
            sizes = zip(reversed(spec.dims), reversed(x.shape), strict=False)
            case |= {text: size for text, size in sizes if text in subject.op.bound}
            case |= {"batch": tuple(x.shape[: x.dim() - len(spec.dims)])} if spec.batched else {}
    if not case.keys() >= subject.op.bound.keys():
        case = {**_default_sizes(subject), **case}
    batch = case.get("batch", 2)
    return case | {"batch": (batch,) if isinstance(batch, int) else tuple(batch)}


def sizes_of(subject, case):
    """Raises unless the declaration allows the case."""
    runtime = importlib.import_module(f"{subject.op.namespace}._opsmith.shaped")
    return runtime.Sizes(subject.op, {**case, **subject.scalars_of(case)})


def _specs(subject):
    return (*subject.op.inputs, *subject.op.outputs, *subject.op.sums)


def _dims(subject, case):
    """Each tensor's shape without its batch."""
    sizes = sizes_of(subject, case)
    return {spec.name: sizes.dims(spec) for spec in _specs(subject)}


def shapes(subject, case):
    """Each input's shape, or None if it is absent."""
    whole = filled(subject, case)
    dims, found = _dims(subject, whole), {}
    for spec in subject.op.inputs:
        shape = (*whole["batch"] * spec.batched, *dims[spec.name])
        given = case.get(spec.name)
        if given is not None and getattr(given, "shape", None) != shape:
            wanted = f"a tensor of shape {list(shape)}"
            raise ValueError(f"{spec.name} should be {wanted}, in the case {describe(case)}")
        found[spec.name] = None if spec.name in case and given is None else shape
    return found


def is_valid(subject, case):
    try:
        _dims(subject, filled(subject, case))
    except RuntimeError:
        return False
    return True


def _is_modest(subject, case):
    """Whether the tensors are small, and empty only if the case has a size of 0."""
    dims = _dims(subject, filled(subject, case))
    counts = [math.prod(shape) for shape in dims.values()]
    # A long dimension must not meet another, as it would in a kernel's loop over every pair.
    tensors = _specs(subject)
    axes = {text: size for s in tensors for text, size in zip(s.dims, dims[s.name], strict=True)}
    if max(axes.values(), default=0) > 1000 and math.prod(axes.values()) > MAX_WORK:
        return False
    may_be_empty = any(case.get(name) == 0 for name in subject.size_names)
    return max(counts) <= MAX_NUMEL and (may_be_empty or min(counts) > 0)


def is_usable(subject, case):
    if not (is_valid(subject, case) and _is_modest(subject, case) and subject.allows(case)):
        return False
    return not subject.builds_cases or _is_modest(subject, subject.complete(case))


def _usual_scalars(subject):
    """Those of the user's first case, which may be far cheaper to test than the defaults."""
    first = subject.own_cases[0] if subject.own_cases else {}
    return {name: value for name, value in first.items() if name in subject.scalars}


def draw_case(subject, rng, fixed, choices=SMALL_SIZES, varied=False, tries=300):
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
        if attempt > tries * 2 / 3 and subject.builds_cases and names:
            # A size that build_case() will set may have to keep up with the fixed one until then.
            case[rng.choice(names)] = max(fixed.get(name, 1) for name in names)
        if is_usable(subject, {**case, **fixed}):
            return {**case, **fixed}
    return None


def _draw_affordable(subject, rng, fixed, choices=SMALL_SIZES, varied=False):
    """The sizes that are not fixed shrink until the reference can afford them."""
    for smaller in (choices, range(max(1, choices.start // 2), choices.stop // 2 + 1), range(1, 3)):
        case = draw_case(subject, rng, fixed, smaller, varied)
        if case is None or subject.affords(case):
            return case
    return None


@functools.cache
def _small_case(subject):
    rng = random.Random(0)
    for choices in (SMALL_SIZES, range(1, 33), [1, 2, 3, 4, 8, 16, 32, 64, 128, 256]):
        if case := draw_case(subject, rng, {"batch": (2,)}, choices, tries=2000):
            return case
    return None


def _default_sizes(subject):
    own = subject.own_cases[0] if subject.own_cases else {}
    case = _small_case(subject) or own
    if missing := [name for name in subject.size_names if name not in case]:
        raise ValueError(f"no small sizes suit {subject.op.name}: give {missing[0]} in each case")
    return {name: case[name] for name in subject.size_names}


def first_case(subject):
    case = _small_case(subject)
    if case is None:
        return next(iter(subject.own_cases), None)
    rng = random.Random(0)
    for choices in (range(2, 6), range(2, 4)):
        if cost(subject, case) <= FIRST_SHARE:
            break
        case = draw_case(subject, rng, {"batch": (2,)}, choices) or case
    return case


def more_cases(subject):
    rng, names, first = random.Random(1), subject.size_names, subject.first_case
    draw = functools.partial(_draw_affordable, subject, rng)
    cases = [draw(subject.scalars)]
    cases += [draw({}, varied=True) for _ in range(4 if subject.scalars else 1)]
    like_first = [{**first, spec.name: None} for spec in subject.op.inputs if spec.optional]
    # Edges of warps and tiles, and enough elements for many blocks.
    for name in names:
        cases += [draw({name: size}, range(2, 6)) for size in (1, 31, 33, 300)]

        def long_case(size, name=name):
            return draw_case(subject, random.Random(2), {name: size}, range(1, 3), tries=30)

        cases.append(longest(subject, long_case))
    cases.append(draw({}, range(9, 20)))
    if any(spec.batched for spec in subject.op.inputs):
        like_first += [{**first, "batch": batch} for batch in [(), (2, 3), (0,)]]
    elif names and all(spec.dims[:1] == names[:1] for spec in subject.op.outputs):
        cases.append(draw({names[0]: 0}))
    cases += [case for case in like_first if subject.allows(case) and not tensors_of(first)]
    return [case for case in cases if case is not None]


def layout_cases(subject):
    first = subject.first_case
    batched = any(spec.batched for spec in subject.op.inputs)
    return [{**first, "batch": (2, 3)}, first] if batched else [first]


def with_batch(subject, size):
    """The batch, then each size, then multiples of each, for an op that requires those."""
    first = filled(subject, subject.first_case)
    changes = [{"batch": (size,)}] * any(spec.batched for spec in subject.op.inputs)
    changes += [{name: size} for name in subject.size_names]
    changes += [{name: size * first[name]} for name in subject.size_names]
    return [first | change for change in changes]


def benchmark_cases(subject):
    """Sizes doubled in turn, up to some ten million elements in a tensor.

    The reference's work is measured while it is small, and then taken to grow as it last did.
    """
    case = filled(subject, subject.first_case)
    work, growth = cost(subject, case) * BUDGET, dict.fromkeys(subject.size_names, 2)
    for name in subject.size_names * 24:
        larger = {**case, name: 2 * case[name]}
        if work * growth[name] > BENCHMARK_WORK or not subject.allows(larger):
            continue
        dims = _dims(subject, filled(subject, subject.complete(larger)))
        if max(map(math.prod, dims.values())) >= BENCHMARK_NUMEL:
            continue
        measured = cost(subject, larger) * BUDGET if work < BUDGET else math.inf
        if math.isfinite(measured):
            growth[name] = 2 ** max(1, math.ceil(math.log2(measured / work) - 0.1))
        case, work = larger, measured if math.isfinite(measured) else work * growth[name]
    return [case]
