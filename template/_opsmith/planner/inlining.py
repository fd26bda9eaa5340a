"""Computes a short sum where finish() reads it, so that it need not be stored."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

from .arithmetic import detach, real
from .expr import Expr
from .inversion import is_rectangular
from .simplify import at, both, is_zero, less, select, substitution
from .terms import Term, index_of, is_inside


def _unrolled(term: Term, loops: Sequence[Expr]) -> Iterator[Term]:
    if not loops:
        yield term
        return
    for i in range(loops[0].extent.value):
        yield from _unrolled(term.map(partial(at, variable=loops[0], value=i)), loops[1:])


def inline(terms: Sequence[Term], load: Expr, most: int) -> Expr | None:
    """An element of a sum as one expression, if it has at most so many terms, all known."""
    parts: list[Expr] = []
    for term in terms:
        assert term.target
        pairs = [*zip(index_of(term.target), index_of(load), strict=True)]
        own = {x: i for x, i in pairs if x.op == "variable" and is_rectangular(x)}
        fixed = [is_zero(x - i) for x, i in pairs if x.is_uniform]
        loops = [x for x in term.variables if x not in own]
        if len(own) + len(fixed) < len(pairs) or any(x.extent.op != "constant" for x in loops):
            return None
        if prod(x.extent.value for x in loops) + len(parts) > most:
            return None
        put = substitution(own)
        is_reached = both(is_inside(load), *fixed, *(less(i, x.extent) for x, i in own.items()))
        parts += [
            select(both(put(one.guard), is_reached), put(one.value), real(0))
            for one in _unrolled(term, loops)
        ]
    total = sum(parts[1:], parts[0]) if parts else real(0)
    return total if load.value.differentiable else detach(total)
