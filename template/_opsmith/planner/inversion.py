"""Turns a scatter into a gather, so that each sum is made by one thread, with no atomic adds.

    for i, k:  grad_x(i + k) += grad_out(i) * w(k)

is solved for i, with t = i + k:

    for t:  grad_x(t) = the sum over k of grad_out(t - k) * w(k), where t - k is in range

An index that comes from the data cannot be solved. Its tensor keeps atomic adds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .declaration import Declaration
from .expr import FALSE, ONE, TRUE, ZERO, Expr, Kind, coefficients, linear, ordered, variable, walk
from .simplify import (
    both,
    ceil_divide,
    conjuncts,
    floor_divide,
    is_zero,
    less,
    modulo,
    negation,
    substitution,
    within,
)
from .terms import Term, element, index_of, shape_of

MOST_CASES = 4


def is_coordinate(x: Expr) -> bool:
    return x.kind in (Kind.BATCH, Kind.COORDINATE)


def is_rectangular(x: Expr) -> bool:
    return x.extent.is_uniform


def without(term: Term, mapping: dict[Expr, Expr], new: Sequence[Expr] = ()) -> Term:
    """The variables in `new` take the place of those that are mapped."""
    others = [x for x in term.variables if x not in mapping]
    first = next((i for i, x in enumerate(term.variables) if x in mapping), 0)
    return term.map(substitution(mapping), [*others[:first], *new, *others[first:]])


def split_digits(terms: list[Term], splittable: Sequence[Expr]) -> tuple[list[Term], list[Expr]]:
    """Where c / D and c % D are both used, c becomes m * D + d. Also gives the new variables."""
    known = [*walk(*(root for term in terms for root in term.roots))]
    for x in known:
        if x.op not in ("floor_divide", "modulo") or (whole := x.args[0]) not in splittable:
            continue
        divisor = x.args[1]
        is_small = divisor.op == "constant" and divisor.value <= 4
        is_last = whole in splittable[2:] and modulo(whole, divisor) not in known
        if is_small or is_last:
            continue
        name, is_window = whole.name.removesuffix("_high"), whole.kind is Kind.WINDOW
        taken = {y.name for term in terms for y in term.variables if y is not whole}
        while {f"{name}_high", f"{name}_low"} & taken:
            name += "'"
        kinds = (Kind.WINDOW, Kind.WINDOW) if is_window else (Kind.BATCH, Kind.COORDINATE)
        high = variable(f"{name}_high", ceil_divide(whole.extent, divisor), kinds[0])
        low = variable(f"{name}_low", divisor, kinds[1])
        mapping = {
            whole: high * divisor + low,
            floor_divide(whole, divisor): high,
            modulo(whole, divisor): low,
        }
        exists = less(mapping[whole], whole.extent)
        terms = [
            without(term, mapping, [high, low]).only_if(exists) if whole in term.variables else term
            for term in terms
        ]
        digits = [y for old in splittable for y in ([high, low] if old is whole else [old])]
        return split_digits(terms, [y for y in digits if y is not ZERO])
    return terms, list(splittable)


def without_pinned(term: Term) -> Term:
    """`if (c == 0)` leaves one value of c, so no loop over c is needed."""
    for test in conjuncts(term.guard):
        if test.op != "is_zero":
            continue
        for x in filter(is_rectangular, term.variables):
            found = linear(test.args[0], x)
            if found and found[0] is ONE and found[1].is_uniform:
                pinned = without(term, {x: -found[1]}).only_if(within(-found[1], x.extent))
                return without_pinned(pinned)
    return term


def _summands(x: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The variables that x is linear in, but for rounding, with their factors."""
    for atom in x.args if x.op == "sum" else [x]:
        if atom.op == "variable" and (found := linear(x, atom)):
            yield atom, found[0]
        elif atom.op in ("floor_divide", "quotient", "modulo", "remainder", "min", "max", "select"):
            for operand in atom.args:
                yield from _summands(operand)


def mark_windows(terms: list[Term], declaration: Declaration) -> list[Term]:
    """In x(y + r), y is the coordinate and r is a window's offset. In x(m * D + d), neither is."""
    windows = set()
    for load in (load for term in terms for load in term.accesses()):
        for index, size in zip(index_of(load), shape_of(load), strict=True):
            factors = dict(_summands(index))
            candidates = [x for x in factors if is_coordinate(x)]
            if not candidates:
                continue
            # One coordinate is another's window only if the sizes show which is which.
            is_told = any(_follows(x, size, declaration) for x in candidates)
            windows |= {
                x
                for x, factor in factors.items()
                if (is_told or x not in candidates)
                and not _follows(x, size, declaration)
                and not any(x.extent * factor is other for other in factors.values())
                and not any(y.extent * other is factor for y, other in factors.items())
            }
    rename = substitution({x: variable(x.name, x.extent, Kind.WINDOW) for x in ordered(windows)})
    return [term.map(rename) for term in terms]


def _follows(x: Expr, size: Expr, declaration: Declaration) -> bool:
    """Whether a variable's extent is a size, or is defined from it."""
    parts = {y for part in walk(x.extent) for y in declaration.sources.get(part, {part})}
    return x.extent is size or size in parts


def _cases(term: Term) -> list[Term]:
    """`c ? a : b` in the target's index becomes two terms, each of which may be solvable."""
    assert term.target
    for x in walk(*index_of(term.target)):
        if x.op == "select" and x.variables and not x.has_loads:
            condition = x.args[0]
            sides = ((TRUE, condition), (FALSE, negation(condition)))
            both_ways = [term.map(substitution({condition: k})).only_if(c) for k, c in sides]
            return [case for side in both_ways if side.guard is not FALSE for case in _cases(side)]
    return [term]


class Solver:
    """Rewrites one term until its target's index is `own`, the target's own coordinates."""

    def __init__(self, term: Term, own: Sequence[Expr], declaration: Declaration) -> None:
        self.term, self.own, self.declaration = term, own, declaration
        self.solved_for: dict[Expr, Expr] = {}

    def unknowns(self, x: Expr) -> list[Expr]:
        return [y for y in self.term.variables if y in x.variables]

    def solve_all(self) -> bool:
        # Those with the fewest unknowns first, since each fixes one for the others.
        pending = list(range(len(self.own)))
        while pending:
            assert self.term.target
            index = index_of(self.term.target)
            dim = min(pending, key=lambda dim: len(self.unknowns(index[dim])))
            pending.remove(dim)
            if not self.solve(index[dim], self.own[dim], self.own[dim]):
                return False
        return True

    def solve(self, x: Expr, value: Expr, own: Expr) -> bool:
        unknowns = self.unknowns(x)
        if not unknowns or own is ZERO:
            self.term = self.term.only_if(is_zero(x - value))
            return True
        # Solving for a short loop would leave a search through a long one.
        longest = [y for y in unknowns if is_coordinate(y)] or unknowns
        factors = dict(_summands(x))
        for y in sorted(reversed(longest), key=lambda y: factors.get(y) is ONE):
            found = linear(x, y)
            if not found or found[1].has_loads or not is_rectangular(y):
                continue
            if self.is_free(y) or not self.unknowns(found[1]):
                self.solved_for[own] = y
                self.solve_linear(y, found[0], value - found[1])
                return True
        for atom in x.args if x.op == "sum" else [x]:
            found = linear(x, atom) if atom.op == "floor_divide" else None
            if not found or found[0] is not ONE or x.has_loads:
                continue
            if not any(is_coordinate(y) or y in atom.variables for y in self.unknowns(found[1])):
                return self.solve_division(atom, value - found[1], own)
        return False

    def is_free(self, y: Expr) -> bool:
        return is_rectangular(y) and not any(y in x.extent.variables for x in self.term.variables)

    def solve_division(self, division: Expr, value: Expr, own: Expr) -> bool:
        """a / d == v wherever a == v * d + j, for some j below d."""
        numerator, divisor = division.args
        is_exact = is_zero(modulo(numerator, divisor)) in conjuncts(self.term.guard)
        j = ZERO if is_exact else variable(f"{own.name}_part", divisor, Kind.WINDOW)
        known = substitution({division: value, modulo(numerator, divisor): j})
        self.term = self.term.map(known)
        is_solved = self.solve(numerator, value * divisor + j, own)
        self.term = self.term.map(lambda x: x, [*self.term.variables, j])
        return is_solved

    def solve_linear(self, y: Expr, factor: Expr, product: Expr) -> None:
        """Solves factor * y == product."""
        if all(c < 0 for c in coefficients(factor).values()):
            factor, product = -factor, -product
        self.declaration.divisors.append(factor)
        offsets = [x for x in self.unknowns(product) if self.is_free(x)]
        offset = next((x for x in offsets if (f := linear(product, x)) and f[0] is -ONE), None)
        if factor is ONE or not offset:
            solution = floor_divide(product, factor)
            exists = both(is_zero(modulo(product, factor)), within(solution, y.extent))
            self.term = without(self.term, {y: solution}).only_if(exists)
            return
        # With a stride of 2, only every other offset reaches an element, so count just those.
        total = product + offset
        step = variable(offset.name, ceil_divide(offset.extent, factor), Kind.WINDOW)
        mapping = {
            y: floor_divide(total, factor) - step,
            offset: modulo(total, factor) + factor * step,
        }
        exists = both(*(within(new, old.extent) for old, new in mapping.items()))
        self.term = without(self.term, mapping, [step]).only_if(exists)


def invert(terms: list[Term], declaration: Declaration) -> tuple[list[Term], list[Expr]] | None:
    """The terms of one tensor as a gather, and the variables that count its elements."""
    assert terms[0].target
    tensor, shape = terms[0].target.value, shape_of(terms[0].target)
    unnamed = [variable(f"dim {dim}", size, Kind.COORDINATE) for dim, size in enumerate(shape)]
    solvers = []
    for term in terms:
        cases = _cases(term)
        assert term.target
        coordinates = {x for x in term.target.variables if is_coordinate(x)}
        if len(cases) > MOST_CASES or any(
            c.target and coordinates - c.target.variables for c in cases
        ):
            return None
        solvers += [Solver(case, unnamed, declaration) for case in cases]
    if not all(solver.solve_all() for solver in solvers):
        return None

    # An element's variable takes the name of the one that it replaced, so that gradients which
    # run over the same variables can share a kernel.
    remaining = {x for solver in solvers for x in solver.term.variables}
    own: list[Expr] = []
    for x in unnamed:
        old = next((s.solved_for[x] for s in solvers if x in s.solved_for), None)
        if x is not ZERO and old:
            new = variable(old.name, x.extent, old.kind)
            clashes = new.name in {y.name for y in [*remaining, *own] if y is not ZERO}
            x = variable(x.name, x.extent, old.kind) if clashes else new
        own.append(x)
    rename = substitution(dict(zip(unnamed, own, strict=True)))
    kept = [x for x in own if x is not ZERO]
    target = element(tensor, own, shape)
    gathered = [
        replace(s.term.map(rename, [*kept, *s.term.variables]), target=target) for s in solvers
    ]
    return split_digits(_in_common_loops(gathered, kept), kept)


def _in_common_loops(terms: list[Term], kept: Sequence[Expr]) -> list[Term]:
    """The gradient of x(i) - x(j) has a sum over j and one over i. Renamed, they are one loop."""

    def summed(term: Term) -> list[Expr]:
        free = (
            x for x in term.variables if not any(x in y.extent.variables for y in term.variables)
        )
        return [
            x for x in free if is_rectangular(x) and x not in kept and x.kind is not Kind.WINDOW
        ]

    first, found = summed(max(terms, key=lambda term: len(summed(term)))), []
    for term in terms:
        renamed = term
        for x in (x for x in summed(term) if x not in first):
            alike = (y for y in first if y.extent is x.extent and y not in renamed.variables)
            if y := next(alike, None):
                renamed = without(renamed, {x: y}, [y])
        found.append(renamed)
    return found
