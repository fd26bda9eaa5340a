"""Chooses how many values of each variable one thread takes at once: its tile.

A thread that makes 8 rows of a 3 by 3 window loads 10 rows for them, not 24, and the weights once.
Every tile within the device's limits is judged by the instructions that it would run.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from math import ceil, lcm, prod

from .expr import Expr, Kind, Type, coefficients, ordered, walk
from .inversion import is_rectangular
from .memory import accesses, typical, weight
from .simplify import substitution
from .stages import Sum
from .terms import Term, index_of

Tile = dict[Expr, int]
Sides = tuple[tuple[Expr, int], ...]

# Costs are in instructions. An operation that is not listed takes one.
COSTS = {"*": 0.5, "call": 6, "slope": 5, "/": 8, "floor_divide": 4, "modulo": 5, "pixel": 4}
COSTS |= {"quotient": 6, "remainder": 8, "truncate": 6, "negate": 0, "detach": 0, "variable": 0}
LOAD, BROADCAST, STORE, ATOMIC_ADD, LANE_SUM = 4, 2, 3, 16, 8
TURN, THREAD = 40, 40  # of a loop, which waits for its loads, and of starting a thread
LENGTH = 0.25  # what code of the greatest length costs in build time and registers, as a share
MEMORY = 12  # for each element of the largest tensor. No tile saves any of that


@dataclass(frozen=True)
class Limits:
    accumulators: int
    values: int  # loaded or summed. A thread starts its loads early, so it holds them all at once
    instructions: int
    along_memory: int  # the longest side of the vector variable, other than in a pack


def side_of(tile: Mapping[Expr, int], x: Expr) -> int:
    return tile.get(x, 1)


def is_unrolled(tile: Mapping[Expr, int], x: Expr) -> bool:
    return x.extent.op == "constant" and side_of(tile, x) >= x.extent.value


def fixed_variables(terms: Sequence[Term]) -> set[Expr]:
    """Those that cannot have a tile, since its elements would need loops of different lengths."""
    uneven = [x for term in terms for x in term.variables if not is_rectangular(x)]
    return {y for x in uneven for y in x.variables}


def offsets_in(index: Expr) -> list[Expr]:
    """The windows that slide over a coordinate here, so that neighbours load the same elements."""
    steady = [
        x for x in ordered(index.variables) if abs(coefficients(index).get((x,), 0)) in (1, 2)
    ]
    windows = [x for x in steady if x.kind is Kind.WINDOW]
    return windows if len(windows) < len(steady) else []


def periods(terms: Sequence[Term]) -> Tile:
    """With a tile of 2 along x, `x % 2` and `x / 2` cost nothing."""
    found: Tile = {}
    for x in walk(*(root for term in terms for root in term.roots)):
        if x.op in ("floor_divide", "modulo", "quotient") and not x.has_loads:
            divisor = x.args[1]
            if divisor.op == "constant" and 1 < divisor.value <= 4:
                found |= {y: lcm(side_of(found, y), divisor.value) for y in ordered(x.variables)}
    return {x: side for x, side in found.items() if side <= 4 and x not in fixed_variables(terms)}


@cache
def _values(index: Expr, sides: Sides) -> frozenset[Expr]:
    """What an index becomes for each element of a tile."""
    if not sides:
        return frozenset([index])
    (x, side), rest = sides[0], sides[1:]
    return frozenset().union(*(_values(substitution({x: x + i})(index), rest) for i in range(side)))


@cache
def _footprint(loads: tuple[Expr, ...], sides: Sides) -> int:
    box = 1
    for indices in zip(*map(index_of, loads), strict=True):
        moving = [tuple(side for side in sides if side[0] in i.variables) for i in indices]
        if any(i.has_loads for i in indices):
            box *= len({*indices}) * prod(side for _, side in moving[0])
        else:
            box *= len(frozenset().union(*map(_values, indices, moving)))
    return min(box, len(loads) * prod(side for _, side in sides))


def footprint(loads: tuple[Expr, ...], tile: Tile) -> int:
    """How many elements a tile reaches through these accesses, which have the same variables."""
    return _footprint(loads, tuple(side for side in tile.items() if side[0] in loads[0].variables))


@cache
def _tiles(x: Expr, side: int) -> float:
    """How many tiles a variable typically has, counting the waste of a partial one."""
    extents = typical(x)
    return sum(ceil(n / side) / n for n in extents) * sum(extents) / len(extents) ** 2


def _by_tensor(loads: Sequence[Expr]) -> list[tuple[Expr, ...]]:
    groups: dict[object, list[Expr]] = {}
    for x in dict.fromkeys(loads):
        groups.setdefault((x.value, x.variables), []).append(x)
    return [*map(tuple, groups.values())]


class Nest:
    """The terms that have the same variables, with their operations counted."""

    def __init__(self, terms: Sequence[Term], atomic: set[Expr], vector: Expr | None) -> None:
        self.variables = frozenset(terms[0].variables)
        written = [term.target for term in terms if term.target]
        self.arithmetic = {self.variables: 0.5 * len(written)}
        self.indexing: dict[frozenset[Expr], float] = {}
        loads = []
        for x in walk(*(root for term in terms for root in term.roots)):
            if x.op == "load":
                loads.append(x)
            elif not x.is_uniform and (x.has_loads or x.op != "and"):
                is_index = x.type in (Type.INT, Type.BOOL) and not x.has_loads
                costs = self.indexing if is_index else self.arithmetic
                costs[x.variables] = costs.get(x.variables, 0) + COSTS.get(x.op, 1)

        def each(x: Expr) -> int:
            if x not in written:
                return LOAD if vector in x.variables else BROADCAST
            return (ATOMIC_ADD if x in atomic else STORE) + LANE_SUM * (vector not in x.variables)

        self.accesses: list[tuple[tuple[Expr, ...], float]] = [
            (group, each(group[0])) for group in _by_tensor(loads)
        ]


class Estimate:
    """The instructions of a whole launch, at typical sizes."""

    def __init__(
        self, sums: Sequence[Sum], outer: Sequence[Expr], vector: Expr | None, pack: int
    ) -> None:
        self.sums, self.outer, self.vector, self.pack = sums, outer, vector, pack
        self.terms = [term for one in sums for term in one.terms]
        self.floor = MEMORY * max(map(weight, accesses(sums)), default=0)
        self.targets = _by_tensor([term.target for term in self.terms if term.target])
        self.loaded = [group for group in _by_tensor(accesses(sums)) if group not in self.targets]
        atomic = {t.target for one in sums if one.is_atomic for t in one.terms if t.target}
        nests: dict[frozenset[Expr], list[Term]] = {}
        for term in self.terms:
            nests.setdefault(frozenset(term.variables), []).append(term)
        self.nests = [Nest(terms, atomic, vector) for terms in nests.values()]

    def accumulators(self, tile: Tile) -> int:
        """A maximum takes about three registers."""
        registers = (1 if group[0].value.reduction == "sum" else 3 for group in self.targets)
        return sum(
            footprint(group, tile) * n for group, n in zip(self.targets, registers, strict=True)
        )

    def values(self, tile: Tile) -> float:
        """A pack's elements are used soon after each other, so they count half."""
        loaded = sum(footprint(group, tile) for group in self.loaded)
        return self.accumulators(tile) + loaded / min(self.pack, 2)

    def cost(self, tile: Tile) -> tuple[float, float]:
        """All that are run, and how many there are in the code."""
        threads = prod(_tiles(x, side_of(tile, x)) for x in self.outer)
        total, length = self.floor + threads * THREAD, 0.0
        for nest in self.nests:
            loops = {x for x in nest.variables if x not in self.outer and not is_unrolled(tile, x)}
            turns = prod(_tiles(x, side_of(tile, x)) for x in ordered(nest.variables))
            counted: list[tuple[frozenset[Expr], float]] = [(nest.variables, TURN * bool(loops))]
            for moving, cost in nest.arithmetic.items():
                counted.append((moving, cost * prod(side_of(tile, x) for x in moving)))
            for moving, cost in nest.indexing.items():  # y + r has few values in a tile
                counted.append((moving, cost * (1 + sum(side_of(tile, x) - 1 for x in moving))))
            for group, each in nest.accesses:
                cost = each
                if self.vector and self.vector in group[0].variables:
                    # Outside a pack, a tile along memory spreads a warp over more cache lines.
                    spread = each * side_of(tile, self.vector)
                    cost = each / self.pack + 0.5 if self.pack > 1 else spread
                counted.append((group[0].variables, cost * footprint(group, tile)))
            length += sum(cost for _, cost in counted)
            total += sum(cost * (turns if loops & moving else threads) for moving, cost in counted)
        return total, length


def _candidates(estimate: Estimate, start: Tile, limits: Limits) -> Iterator[Tile]:
    """Short variables are taken whole or not at all. Of the long ones, at most two grow."""
    kept = {x for one in estimate.sums for x in one.kept}
    variables = {x for term in estimate.terms for x in term.variables}
    indices = [i for load in accesses(estimate.sums) for i in index_of(load)]
    sliding = {x for i in indices for x in offsets_in(i)}
    under_windows = {x for i in indices if offsets_in(i) for x in i.variables}
    short, long = {}, {}
    for x in ordered(variables - fixed_variables(estimate.terms) - {estimate.vector}):
        side = side_of(start, x)
        if x.extent.op == "constant" and x.extent.value <= 9:
            short[x] = dict.fromkeys([side, max(side, x.extent.value)])
        elif x.kind is not Kind.WINDOW or x.extent.op == "constant":
            # Each element has an address of its own to hold, unless a window slides over them.
            most = 16 if x in under_windows else 8
            long[x] = [side * factor for factor in (2, 4, 8, 16) if side * factor <= most]
        elif x in kept or x in sliding:  # otherwise it may well have just one turn
            short[x] = dict.fromkeys([side, max(side, 4)])
    vector = estimate.vector
    # Atomic adds need adjacent lanes on adjacent elements.
    is_stored = not any(one.is_atomic for one in estimate.sums)
    if vector and is_stored and vector not in {*start, *fixed_variables(estimate.terms)}:
        long[vector] = [side for side in (2, 4) if side <= limits.along_memory]
    chosen = [pair for count in range(3) for pair in combinations(long, count)]
    for sides, pair in product(product(*[*short.values()][:5]), chosen):
        for lengths in product(*(long[x] for x in pair)):
            if prod(lengths) <= 32:
                yield start | dict(zip((*pair, *short), (*lengths, *sides), strict=False))


def choose_tile(estimate: Estimate, start: Tile, limits: Limits) -> Tile:
    least = next(_candidates(estimate, start, limits))
    most_held = max(limits.accumulators, estimate.accumulators(least))
    most_values = max(limits.values, estimate.values(least))

    def score(tile: Tile) -> float:
        if estimate.accumulators(tile) > most_held or estimate.values(tile) > most_values:
            return float("inf")
        cost, length = estimate.cost(tile)
        if length > limits.instructions and prod(tile.values()) > prod(least.values()):
            return float("inf")
        return cost * (1 + LENGTH * length / limits.instructions)

    return {
        x: side
        for x, side in min(_candidates(estimate, start, limits), key=score).items()
        if side > 1
    }
