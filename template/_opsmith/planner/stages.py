"""Makes terms into sums: gathers where it can, and atomic adds elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .arithmetic import real
from .declaration import Declaration
from .expr import FALSE, TRUE, ZERO, Expr, Kind, Type, variable
from .inversion import invert, is_rectangular, without_pinned
from .keys import steps_of
from .simplify import less
from .terms import Tensor, Term, element, index_of, is_looked_up, like


@dataclass(frozen=True)
class Sum:
    """Terms that are summed over all their variables but those in `kept`."""

    kept: tuple[Expr, ...]
    terms: tuple[Term, ...]
    is_atomic: bool  # otherwise each value of `kept` has an element of its own, which is stored


Stage = list[Sum]


def coordinates_of(shape: Sequence[Expr], names: Sequence[str]) -> list[Expr]:
    kinds = [Kind.BATCH if len(shape) > 2 else Kind.COORDINATE, *[Kind.COORDINATE] * len(shape)]
    return [*map(variable, names, shape, kinds)]


def stages_of(
    terms: Sequence[Term], tensors: Sequence[Tensor], declaration: Declaration
) -> list[Stage]:
    """The first stage makes the sums, and `copies` takes those that were made in another form to
    their results. The other two are for a scattered maximum."""
    sums: Stage = []
    positions: Stage = []
    copies: Stage = []
    ties: Stage = []
    for tensor in tensors:
        if tensor.type is not Type.FLOAT:
            continue  # an index, which is stored with its maximum
        own = [term for term in terms if term.tensor == tensor] or [_no_term(tensor, declaration)]
        if own[0].target and _is_gathered(tensor, own, declaration):
            kept = tuple(x for x in own[0].variables if x in own[0].target.variables)
            sums.append(Sum(kept, tuple(own), is_atomic=False))
            continue
        own = [*map(without_pinned, own)]
        if gather := invert(own, declaration):
            sums.append(Sum(tuple(gather[1]), tuple(gather[0]), is_atomic=False))
        elif tensor.reduction != "sum":
            steps = steps_of(tensor, own, _no_term(tensor, declaration))
            sums += _atomic_sums(steps.values)
            positions += _atomic_sums(steps.positions)
            copies.append(Sum(steps.result.variables, (steps.result,), is_atomic=False))
            ties += _atomic_sums(steps.ties)
        elif transposed := _transposed(tensor, own):
            sums += _atomic_sums(
                [replace(t, target=t.target and like(t.target, transposed)) for t in own]
            )
            blank = _no_term(tensor, declaration)
            assert blank.target
            copy = replace(blank, guard=TRUE, value=like(blank.target, transposed))
            copies.append(Sum(copy.variables, (copy,), is_atomic=False))
        else:
            sums += _atomic_sums(own)
    for check in (term for term in terms if not term.target):
        _add_check(sums, without_pinned(check))
    return [sums, positions, copies, ties]


def _is_gathered(tensor: Tensor, terms: Sequence[Term], declaration: Declaration) -> bool:
    """Whether the kernel gave these terms no index."""
    is_own = declaration.answers["tensors"][tensor.like]["gathered"]
    return is_own and not tensor.is_gradient and len({term.target for term in terms}) == 1


def _no_term(tensor: Tensor, declaration: Declaration) -> Term:
    shape = declaration.shapes[tensor.like]
    index = coordinates_of(shape, [f"index {dim}" for dim in range(len(shape))])
    variables = tuple(x for x in index if x is not ZERO)
    return Term(variables, FALSE, element(tensor, index, shape), real(0), ZERO)


def _transposed(tensor: Tensor, terms: Sequence[Term]) -> Tensor | None:
    """Atomic adds cost by the cache line. So where an index tensor picks the column, as in
    x(b, c, index(b, n)), they go to a copy in which the channels c are innermost."""
    indices = [index_of(term.target) for term in terms if term.target]
    if len(indices[0]) < 2 or (len(indices[0]) in (4, 5) and tensor.layout == "channels_last"):
        return None
    if not all(is_looked_up(index[-1]) for index in indices):
        return None
    for dim in reversed(range(len(indices[0]) - 1)):
        channels = [(index[dim], index[-1]) for index in indices]
        if all(
            x.op == "variable" and x.kind is not Kind.BATCH and x not in y.variables
            for x, y in channels
        ):
            name = f"transposed_{tensor.name}"
            return Tensor(
                name, tensor.like, "acc", "row_major", "temporary", innermost=dim, stands_for=tensor
            )
    return None


def _atomic_sums(terms: Sequence[Term]) -> list[Sum]:
    groups: dict[tuple[Expr, ...], list[Term]] = {}
    for term in terms:
        assert term.target
        kept = tuple(x for x in term.variables if x in term.target.variables and is_rectangular(x))
        groups.setdefault(kept, []).append(term)
    return [Sum(kept, tuple(group), is_atomic=True) for kept, group in groups.items()]


def _add_check(sums: Stage, check: Term) -> None:
    """A check joins any loop that has its variables."""
    unused = [x for x in check.variables if x not in check.guard.variables and is_rectangular(x)]
    unused = [x for x in unused if not any(x in y.extent.variables for y in check.variables)]
    needed = [x for x in check.variables if x not in unused]
    check = check.only_if(
        *(less(ZERO, x.extent) for x in unused if x.kind in (Kind.LOOP, Kind.WINDOW))
    )
    for i, host in enumerate(sums):
        for term in host.terms:
            if {*needed} <= {*term.variables}:
                # It takes none of that term's other loops, which may have no turns.
                variables = tuple(x for x in term.variables if x in (*needed, *host.kept))
                sums[i] = replace(host, terms=(*host.terms, replace(check, variables=variables)))
                return
    kept = tuple(filter(is_rectangular, needed))
    sums.append(Sum(kept, (replace(check, variables=tuple(needed)),), is_atomic=True))
