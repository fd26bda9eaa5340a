"""Chooses how many values of each variable one thread takes at once: its tile.

A thread that makes 8 rows of a 3 by 3 window loads 10 rows for them, not 24, and the weights once.
Starting from no tile, the step that saves most instructions is taken until none saves enough.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import ceil, lcm, log2, prod
from statistics import mean

from .expr import Expr, Kind, Type, ordered, walk
from .inversion import is_rectangular
from .memory import accesses, typical, weight
from .passes import Sum
from .simplify import at
from .terms import Term, index_of

Tile = dict[Expr, int]

LARGEST_SIDE = 16
LEAST_GAIN = float(__import__('os').environ.get('T_GAIN', 0.08))
# In instructions.
COSTS = {"*": 0.5, "call": 6, "slope": 5, "/": 8, "floor_divide": 4, "modulo": 5, "pixel": 4}
COSTS |= {"quotient": 6, "remainder": 8, "truncate": 6, "negate": 0, "detach": 0, "variable": 0}
LOAD, ATOMIC_ADD, STORE, TURN, THREAD, LANE_SUM = 4, 16, 3, 10, 40, 8
MEMORY_FLOOR = 16  # for each element of the largest tensor. No tile gets below that


@dataclass(frozen=True)
class Limits:
    accumulators: int
    instructions: int


def side_of(tile: Mapping[Expr, int], x: Expr) -> int:
    return tile.get(x, 1)


def is_unrolled(tile: Mapping[Expr, int], x: Expr) -> bool:
    return x.extent.op == "constant" and side_of(tile, x) >= x.extent.value


def fixed_variables(terms: Sequence[Term]) -> set[Expr]:
    """Those that cannot have a tile, since its elements would need loops of different lengths."""
    uneven = [x for term in terms for x in term.variables if not is_rectangular(x)]
    return {y for x in uneven for y in x.variables}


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
def _values(index: Expr, sides: tuple[tuple[Expr, int], ...]) -> frozenset[Expr]:
    """What an index becomes for each element of a tile."""
    if not sides:
        return frozenset([index])
    (x, side), rest = sides[0], sides[1:]
    return frozenset().union(*(_values(at(index, x, i), rest) for i in range(side)))


def footprint(loads: Sequence[Expr], tile: Tile) -> int:
    """How many elements a tile reaches through these accesses to one tensor."""
    box = 1
    for indices in zip(*map(index_of, loads), strict=True):
        sides = [tuple((x, tile[x]) for x in ordered(i.variables & tile.keys())) for i in indices]
        box *= len(frozenset().union(*map(_values, indices, sides)))
    return min(box, sum(prod(side_of(tile, x) for x in load.variables) for load in loads))


class Estimate:
    """The instructions of a whole launch, at typical sizes."""

    def __init__(
        self, sums: Sequence[Sum], outer: Sequence[Expr], vector: Expr | None, pack: int
    ) -> None:
        self.sums, self.outer, self.vector, self.pack = sums, outer, vector, pack
        self.floor = MEMORY_FLOOR * max(map(weight, accesses(sums)), default=0)
        self.nests: dict[frozenset[Expr], list[Term]] = {}
        for term in (term for one in sums for term in one.terms):
            self.nests.setdefault(frozenset(term.variables), []).append(term)
        self.nodes = {
            nest: [*walk(*(root for t in terms for root in (t.value, t.guard, *t.roots[3:])))]
            for nest, terms in self.nests.items()
        }

    @staticmethod
    def turns(variables: Sequence[Expr], tile: Tile) -> float:
        def tiles(x: Expr) -> float:
            return mean(ceil(n / side_of(tile, x)) / n for n in typical(x)) * mean(typical(x))

        return prod(map(tiles, variables))

    def reach(self, loads: Sequence[Expr], tile: Tile, each: float) -> float:
        is_packed = self.pack > 1 and self.vector in loads[0].variables
        return footprint(loads, tile) * (each / self.pack + 0.5 if is_packed else each)

    def accumulators(self, tile: Tile) -> int:
        groups: dict[object, list[Expr]] = {}
        for term in (term for one in self.sums for term in one.terms):
            if term.target:
                groups.setdefault(term.tensor, []).append(term.target)
        return sum(footprint(group, tile) for group in groups.values())

    def cost(self, tile: Tile) -> tuple[float, float]:
        """All that are run, and how many there are in the code."""
        threads = self.turns(self.outer, tile)
        total, length = self.floor + threads * THREAD, 0.0
        for nest, terms in self.nests.items():
            loops = {x for x in nest if x not in self.outer and not is_unrolled(tile, x)}
            turns = self.turns(ordered(nest), tile)
            written = {term.target for term in terms}
            counted: list[tuple[frozenset[Expr], float]] = [(nest, TURN * bool(loops))]
            groups: dict[object, list[Expr]] = {}
            for x in self.nodes[nest]:
                if x.op == "load":
                    groups.setdefault((x.value, x.variables, x in written), []).append(x)
                elif not x.is_uniform and (x.type is not Type.INT or x.has_loads or x.op in COSTS):
                    copies = prod(side_of(tile, y) for y in x.variables)
                    is_shared = x.type is Type.BOOL and not x.has_loads
                    counted.append((x.variables, 0 if is_shared else copies * COSTS.get(x.op, 1)))
            for group in groups.values():
                each = LOAD
                if group[0] in written:
                    is_atomic = any(s.is_atomic and t.target is group[0] for s in self.sums for t in s.terms)
                    each = ATOMIC_ADD if is_atomic else STORE
                    each += LANE_SUM * (self.vector not in group[0].variables)
                counted.append((group[0].variables, self.reach(group, tile, each)))
            added = sum(term.target is not None for term in terms)
            counted.append((nest, 0.5 * added * prod(side_of(tile, x) for x in nest)))
            length += sum(cost for _, cost in counted)
            total += sum(cost * (turns if loops & moving else threads) for moving, cost in counted)
        return total, length


def _steps(tile: Tile, movable: Sequence[Expr]) -> Iterator[Tile]:
    def larger(x: Expr) -> list[int]:
        side = side_of(tile, x)
        if is_unrolled(tile, x):
            return []
        if x.extent.op == "constant" and x.extent.value <= 9:
            return [x.extent.value, *[2 * side] * (x.extent.value % (2 * side) == 0)]
        return [size for size in (2 * side, 4 * side) if size <= min(LARGEST_SIDE, max(typical(x)))]

    for x in movable:
        yield from (tile | {x: side} for side in larger(x))
    # Sometimes neither of two steps pays without the other.
    for x, y in product(movable, movable):
        if x.serial < y.serial and larger(x) and larger(y):
            yield tile | {x: larger(x)[0], y: larger(y)[0]}


def choose_tile(estimate: Estimate, start: Tile, limits: Limits) -> Tile:
    terms = [term for one in estimate.sums for term in one.terms]
    fixed = fixed_variables(terms) | {estimate.vector}
    # A window of unknown length may have one tap, so its loop stays as it is.
    kept = {x for one in estimate.sums for x in one.kept}
    variables = {x for term in terms for x in term.variables}
    fixed |= {x for x in variables - kept if x.kind is Kind.WINDOW and x.extent.op != "constant"}
    movable = ordered(variables - fixed)
    tile, cost = start, estimate.cost(start)[0]
    while True:
        best = None
        for step in _steps(tile, movable):
            held = estimate.accumulators(step)
            if held > max(limits.accumulators, estimate.accumulators(tile)):
                continue
            new_cost, new_length = estimate.cost(step)
            if new_length > limits.instructions:
                continue
            # A step that makes the tile four times as large must gain twice as much.
            growth = prod(step.values()) / prod(tile.values())
            gain = (1 - new_cost / cost) / log2(growth)
            if gain > LEAST_GAIN and (not best or gain > best[0]):
                best = gain, step, new_cost
        if not best:
            return tile
        _, tile, cost = best
