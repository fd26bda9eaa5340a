"""The gradient of a maximum or a minimum, which goes to the terms that won.

Backward first repeats the search, and stores what it needs to tell those terms. With no index that
is the best value, and how many terms tie for it. With an index there is one winner, and it is the
number of that term. Then no other term's value is needed again.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from .declaration import Declaration
from .expr import ONE, ZERO, Expr, Kind, Type, node
from .inversion import is_rectangular, without
from .simplify import both, compare, either, floor_divide, is_zero, less, modulo, substitution
from .terms import Tensor, Term, like

MOST_NUMBERED = 2**29


def _loops(term: Term) -> list[Expr]:
    assert term.target
    return [x for x in term.variables if x not in term.target.variables]


def are_equal(a: Expr, b: Expr) -> Expr:
    """A NaN ties with another."""
    return either(compare("==", a, b), both(compare("!=", a, a), compare("!=", b, b)))


class Contest:
    def __init__(self, tensor: Tensor, terms: Sequence[Term], declaration: Declaration) -> None:
        def scratch(prefix: str, element: str) -> Tensor:
            return Tensor(
                f"{prefix}_{tensor.name}", tensor.like, element, tensor.layout, "temporary"
            )

        self.terms, self.divisors = [*terms], declaration.divisors
        self.is_numbered = bool(
            tensor.positions
            and declaration.answers["tensors"][tensor.like]["gathered"]
            and all(is_rectangular(x) for term in terms for x in term.variables)
            and not any(term.position.is_wide for term in terms)
        )
        self.best = replace(scratch("best", "acc"), reduction=tensor.reduction)
        if self.is_numbered:
            self.best = replace(self.best, positions=scratch("winner", "int32"))
            counts = (prod((x.extent for x in _loops(term)), start=ONE) for term in terms)
            self.divisors += [count * -len(terms) + MOST_NUMBERED for count in counts]
        else:
            positions = scratch("position", "int64") if tensor.positions else None
            self.best = replace(self.best, positions=positions, ties=scratch("ties", "acc"))

    def number(self, term: Term) -> Expr:
        flat = ZERO
        for x in _loops(term):
            flat = flat * x.extent + x
        return flat * len(self.terms) + self.terms.index(term)

    def search(self) -> list[Term]:
        """A term's number is the low half of its position, and the half that is stored."""
        return [
            replace(
                term,
                target=term.target and like(term.target, self.best),
                position=term.position * 2**32 + self.number(term)
                if self.is_numbered
                else term.position,
            )
            for term in self.terms
        ]

    def share(self, term: Term, seed: Expr) -> tuple[Expr, Expr]:
        """Whether this term won, and its share of the gradient if so."""
        best = like(seed, self.best)
        position = like(seed, self.best.positions) if self.best.positions else term.position
        if not self.best.ties:
            return is_zero(self.number(term) - position), seed
        share = node("/", Type.FLOAT, (seed, like(seed, self.best.ties)))
        return both(are_equal(term.value, best), is_zero(term.position - position)), share

    def at_winner(self, term: Term, gradient: Term) -> Term:
        """Where a gradient would search a long loop for the winner, it goes straight there."""
        assert term.target
        assert gradient.target
        loops = _loops(term)
        is_long = any(x.kind is not Kind.WINDOW for x in loops)
        if not (self.is_numbered and is_long and {*term.variables} - gradient.target.variables):
            return gradient
        assert self.best.positions
        count = prod((x.extent for x in loops), start=ONE * len(self.terms))
        winner = node("narrow", Type.INT, (like(term.target, self.best.positions), count))
        is_this = both(
            less(-ONE, winner),
            is_zero(modulo(winner, ONE * len(self.terms)) - self.terms.index(term)),
        )
        rest, digits = floor_divide(winner, ONE * len(self.terms)), {}
        for x in reversed(loops[1:]):
            digits[x], rest = modulo(rest, x.extent), floor_divide(rest, x.extent)
        self.divisors += [x.extent for x in loops[1:]]
        known = substitution({self.share(term, term.target)[0]: is_this})
        return without(gradient.map(known), digits | {loops[0]: rest})
