"""Groups a stage's sums into kernels, and decides how threads share each kernel's variables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import gcd, prod
from statistics import mean

from .expr import ONE, ZERO, Expr, Kind, Type, coefficients, linear, node, ordered, variable, walk
from .inversion import is_coordinate, is_rectangular
from .memory import Layout, accesses, only_dimension, targets, typical, weight
from .passes import Stage, Sum
from .simplify import common_factor, substitution
from .terms import Tensor, Term, index_of, shape_of
from .tiles import Estimate, Limits, Tile, choose_tile, fixed_variables, is_unrolled, offsets_in, periods

MOST_UNROLLED_ELEMENTS = 9  # of a small result, such as a filter's weights
HEAVY = 1 / 8  # of the largest access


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
    summed = ordered({x for t in one.terms for x in t.variables if is_rectangular(x)} - {*one.kept})
    split = [x for x in summed if is_coordinate(x) or x is vector]
    loops = [x for x in summed if x.kind is Kind.LOOP and mean(typical(x)) > 16]
    return split or loops[-1:]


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
    # Only loads that are written out can be shared, and only a warp can sum a tile's parts cheaply.
    tile = a.tile | b.tile
    loops = {x for t in a.terms + b.terms for x in t.variables} - {*a.outer, *a.split, *tile}
    if any(x.extent.op != "constant" for x in loops) or (a.split and a.vector not in a.split):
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


def _mapped(kernel: Kernel, change: Callable[[Expr], Expr]) -> Kernel:
    sums = tuple(
        replace(s, kept=tuple(map(change, s.kept)), terms=tuple(t.map(change) for t in s.terms))
        for s in kernel.sums
    )
    return replace(
        kernel,
        sums=sums,
        vector=kernel.vector and change(kernel.vector),
        outer=tuple(map(change, kernel.outer)),
        split=tuple(map(change, kernel.split)),
        tile={change(x): side for x, side in kernel.tile.items()},
    )


def pack_width(index: Expr, size: Expr, most: int) -> int:
    """The widest pack whose elements are all inside or all outside, and that holds `index`."""
    return gcd(common_factor(index), *coefficients(size).values(), most)


def _sizes_in(x: Expr) -> list[Expr]:
    """The uniform atoms that x is a sum of, where they follow from sizes alone."""
    if x.is_uniform and x.op not in ("sum", "constant"):
        return [x] if all(y.op != "parameter" for y in walk(x)) else []
    if x.op == "sum":
        return [y for monomial in coefficients(x) if len(monomial) == 1 for y in _sizes_in(monomial[0])]
    return [y for side in x.args[1:] for y in _sizes_in(side)] if x.op == "select" else []


def packed(kernel: Kernel, pack: int) -> Kernel | None:
    """The kernel for sizes that are multiples of `pack`, if it can then move whole packs."""
    vector = kernel.vector
    if not vector or vector in fixed_variables(kernel.terms):
        return None
    moving = [x for x in accesses(kernel.sums) if vector in x.variables]
    heavy = [x for x in moving if weight(x) >= HEAVY * weight(moving[0])]
    if any(only_dimension(x, vector) != kernel.orders[x.value][0] for x in heavy):
        return None
    rows = [(index_of(x)[dim], shape_of(x)[dim]) for x in heavy for dim in kernel.orders[x.value][:1]]
    sizes = [x for size in (vector.extent, *(size for _, size in rows)) for x in _sizes_in(size)]
    sizes += [x for index, _ in rows if not offsets_in(index) for x in _sizes_in(index)]
    in_packs = {x: node("in_packs", Type.INT, (x,), pack) * pack for x in sizes}
    assume = substitution(in_packs)
    kernel = _mapped(kernel, assume)
    assert kernel.vector
    if pack_width(ONE, kernel.vector.extent, pack) < pack:
        return None
    # A short window is unrolled, which leaves its offsets constant. One of unknown length is loaded
    # by the element, but four offsets of four neighbours still share their loads.
    rows = [(assume(index), assume(size)) for index, size in rows]
    offsets = ordered({x for row in rows for x in row[0].variables if x.kind is Kind.WINDOW} - {kernel.vector})
    sides = {x: x.extent.value if x.extent.op == "constant" else 4 for x in offsets}
    if prod(sides.values()) > 16 or sides.keys() & fixed_variables(kernel.terms):
        return None
    start = variable("start", kernel.vector.extent, Kind.LOOP)
    first = substitution({kernel.vector: start * pack} | dict.fromkeys(offsets, ZERO))
    for index, size in rows:
        slides = any(x.extent.op != "constant" for x in offsets_in(index))
        if pack_width(first(index), size, pack) < 2 and not slides:
            return None
    if pack > 4 and any(x.extent.op != "constant" for x in offsets):
        return None
    tile = kernel.tile | sides | {kernel.vector: pack}
    return replace(kernel, tile=tile, pack=pack, multiples=tuple(in_packs))


def tiled(kernel: Kernel, limits: Limits, lanes: int) -> Kernel:
    """`lanes` is the length of the device's vectors, which run along the vector variable."""
    start = periods(kernel.terms)
    if lanes > 1 and kernel.vector:
        start.pop(kernel.vector, None)
    if lanes == 1:
        # A loop over a short window along memory would wait for the same cache lines each turn.
        along = (i for x in accesses(kernel.sums) for i in index_of(x) if kernel.vector in i.variables)
        windows = {x for i in along for x in i.variables if x.kind is Kind.WINDOW} - {kernel.vector}
        start |= {x: x.extent.value for x in ordered(windows) if x.extent.op == "constant" and x.extent.value <= 9}
    start |= kernel.tile
    estimate = Estimate(kernel.sums, kernel.outer, kernel.vector, kernel.pack)
    tile = choose_tile(estimate, start, limits)

    def remaining(variables: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(x for x in variables if x is kernel.vector or not is_unrolled(tile, x))

    return replace(kernel, tile=tile, outer=remaining(kernel.outer), split=remaining(kernel.split))
