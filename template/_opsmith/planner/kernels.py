"""Groups a stage's sums into kernels, and decides how threads share each kernel's variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from statistics import mean

from .expr import ONE, Expr, Kind, linear, ordered, walk
from .inversion import is_coordinate, is_rectangular
from .memory import Layout, accesses, count, only_dimension, targets, typical, weight
from .stages import Stage, Sum
from .terms import Tensor, Term, index_of, is_looked_up
from .tiles import (
    Estimate,
    Limits,
    Tile,
    choose_tile,
    fixed_variables,
    is_unrolled,
    periods,
)

MOST_UNROLLED_ELEMENTS = 9  # of a small result, such as a filter's weights


@dataclass(frozen=True, eq=False)
class Kernel:
    sums: tuple[Sum, ...]
    vector: Expr | None  # the variable that runs along memory
    # Each of these lists has its fastest variable first.
    outer: tuple[Expr, ...]  # each thread has its own tile of these
    split: tuple[Expr, ...]  # summed over, by as many threads as it takes to fill the device
    tile: Tile
    orders: dict[Tensor, list[int]]
    pack: int = 1  # how many elements one instruction moves, at most
    multiples: tuple[Expr, ...] = ()  # the sizes that `pack` must divide

    @property
    def terms(self) -> list[Term]:
        return [term for one in self.sums for term in one.terms]

    @property
    def tables(self) -> dict[Tensor, Expr]:
        """The accesses whose row comes from an index tensor, with threads along that row."""
        found: dict[Tensor, Expr] = {}
        if self.split or not self.vector or self.outer[:1] != (self.vector,):
            return found
        for load in accesses(self.sums):
            is_along = [only_dimension(load, self.vector)] == self.orders[load.value][:1]
            if is_along and any(map(is_looked_up, index_of(load))):
                found.setdefault(load.value, load)
        return found

    @property
    def is_atomic(self) -> bool:
        return any(one.is_atomic and targets([one]) for one in self.sums)


def _small_dimensions(one: Sum, vector: Expr | None) -> Tile:
    """A result's few elements, which one thread sums side by side: those of grad_w(c, 0..3)."""
    tested = {y for t in one.terms for x in walk(t.guard) if x.op == "is_zero" for y in x.variables}
    small = [x for x in one.kept if x.extent.op == "constant" and x is not vector]
    small = [x for x in small if x not in fixed_variables(one.terms)]
    tile: Tile = {}
    for x in sorted(reversed(small), key=lambda x: x not in tested):
        fits = prod(tile.values()) * x.extent.value <= MOST_UNROLLED_ELEMENTS
        if fits and (x in tested or x.kind is Kind.WINDOW):
            tile[x] = x.extent.value
    return tile


def _split_variables(one: Sum, vector: Expr | None) -> list[Expr]:
    # Those of one term. Where others are summed over something else, a loop over both would square
    # the work.
    each = [{*filter(is_rectangular, term.variables)} - {*one.kept} for term in one.terms]
    summed = ordered(max(each, key=count))
    split = [x for x in summed if is_coordinate(x) or x is vector]
    loops = [x for x in summed if x.kind is Kind.LOOP and mean(typical(x)) > 16]
    if not loops or vector in loops[:-1]:
        return split
    # A few channels alone would leave one thread with all of a long loop.
    long = [
        x for x in split if x.extent.op != "constant" or x.extent.value > MOST_UNROLLED_ELEMENTS
    ]
    return [*dict.fromkeys([*long, *(x for x in split if x is vector), loops[-1]])]


def _in_thread_order(
    variables: Sequence[Expr], sums: Sequence[Sum], vector: Expr | None, layout: Layout
) -> tuple[Expr, ...]:
    """As in the largest tensor. Those that it lacks come early, since they share its elements."""
    regular = [x for x in accesses(sums) if not any(i.has_loads for i in index_of(x))]
    written = targets(sums)
    regular.sort(key=lambda x: -weight(x) * (1.01 if x in written else 1))
    ranks: dict[Expr, tuple[float, bool]] = {}
    for load in regular[:1]:
        for rank, dim in enumerate(layout.order(load)):
            index = index_of(load)[dim]
            for x in ordered(index.variables):
                is_high = (linear(index, x) or (ONE,))[0] is not ONE
                is_offset = x.kind is Kind.WINDOW and len(index.variables) > 1
                ranks.setdefault(x, (0.5 if is_offset else rank, is_high))
    return tuple(sorted(variables, key=lambda x: (x is not vector, ranks.get(x, (1.5, False)))))


def _joined(a: Kernel, b: Kernel) -> Kernel | None:
    """Sums that run over the same variables share their loads, as a window's two gradients do."""
    if len(a.split) < len(b.split):
        a, b = b, a
    same_threads = {*a.outer, *a.split} == {*b.outer, *b.split} and a.vector is b.vector
    are_sums = all(x.value.reduction == "sum" for x in targets(a.sums + b.sums))
    if not (same_threads and are_sums) or (b.split and {*a.split} != {*b.split}):
        return None
    # Only a warp can sum a tile's parts cheaply enough to store a result on the way.
    if a.split and not b.split and a.vector not in a.split:
        return None
    tile = a.tile | b.tile
    loops = {x for t in a.terms + b.terms for x in t.variables} - {*a.outer, *a.split, *tile}
    looping = [{x for x in accesses(k.sums) if x.variables & loops} for k in (a, b)]
    if looping[0] & looping[1] and len(a.split) == len(b.split):
        return replace(a, sums=a.sums + b.sums, tile=tile)
    # Other loads in loops are shared only if those are written out.
    if any(x.extent.op != "constant" for x in loops):
        return None
    unrolled = {x: x.extent.value for x in ordered(loops)}
    if prod(unrolled.values()) > MOST_UNROLLED_ELEMENTS:
        return None
    return replace(a, sums=a.sums + b.sums, tile=tile | unrolled)


def group(stage: Stage, layout: Layout, most_joined: int) -> list[Kernel]:
    """The kernels of a stage, with no tiles yet but the necessary ones.

    Sums are not joined if that needs a tile of more than `most_joined`.
    """
    kernels: list[Kernel] = []
    for one in stage:
        vector = layout.vector_variable(one)
        tile = _small_dimensions(one, vector)
        outer = tuple(x for x in one.kept if x not in tile)
        kernel = Kernel((one,), vector, outer, tuple(_split_variables(one, vector)), tile, {})
        for i, other in enumerate(kernels):
            if (joined := _joined(other, kernel)) and prod(joined.tile.values()) <= most_joined:
                kernels[i] = joined
                break
        else:
            kernels.append(kernel)
    return [
        replace(
            k,
            outer=_in_thread_order(k.outer, k.sums, k.vector, layout),
            split=_in_thread_order(k.split, k.sums, k.vector, layout),
            orders=layout.orders(k.sums, k.vector),
        )
        for k in kernels
    ]


def tiled(kernel: Kernel, limits: Limits, lanes: int) -> Kernel:
    """`lanes` is the length of the device's vectors, which run along the vector variable."""
    start = periods(kernel.terms)
    if lanes > 1 and kernel.vector:
        start.pop(kernel.vector, None)
    if lanes == 1:
        # A loop over a short window along memory would wait for the same cache lines each turn.
        along = (
            i for x in accesses(kernel.sums) for i in index_of(x) if kernel.vector in i.variables
        )
        windows = {x for i in along for x in i.variables if x.kind is Kind.WINDOW} - {kernel.vector}
        start |= {
            x: x.extent.value
            for x in ordered(windows)
            if x.extent.op == "constant" and x.extent.value <= 9
        }
    start |= kernel.tile
    estimate = Estimate(kernel.sums, kernel.outer, kernel.vector, kernel.pack)
    tile = choose_tile(estimate, start, limits)

    def remaining(variables: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(x for x in variables if x is kernel.vector or not is_unrolled(tile, x))

    return replace(kernel, tile=tile, outer=remaining(kernel.outer), split=remaining(kernel.split))
