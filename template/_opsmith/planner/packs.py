"""A kernel's variant that moves packs of up to 16 bytes, for sizes that are multiples of those.

It is the same kernel with W written as 4 w, and a tile of 4 along x. The simplifier then finds
that x + 3 lies in the same pack as x, and that all four are inside the tensor or all are outside.
"""

from collections.abc import Callable
from dataclasses import replace
from math import gcd, prod

from .expr import ONE, ZERO, Expr, Kind, Type, coefficients, node, ordered, variable, walk
from .kernels import Kernel
from .memory import accesses, only_dimension, targets, weight
from .simplify import common_factor, substitution
from .terms import index_of, shape_of
from .tiles import fixed_variables, offsets_in, periods

HEAVY = 1 / 8  # of the largest access. Lighter ones may go by the element
MOST_OFFSETS = 16


def pack_width(index: Expr, size: Expr, most: int) -> int:
    """The widest pack that holds `index`, and whose elements are all inside or all outside."""
    return gcd(common_factor(index), *coefficients(size).values(), most)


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


def _sizes_in(x: Expr) -> list[Expr]:
    """The uniform atoms that x is a sum of, where they follow from sizes alone."""
    if x.is_uniform and x.op not in ("sum", "constant"):
        return [x] if all(y.op != "parameter" for y in walk(x)) else []
    if x.op == "sum":
        return [
            y for monomial in coefficients(x) if len(monomial) == 1 for y in _sizes_in(monomial[0])
        ]
    return [y for side in x.args[1:] for y in _sizes_in(side)] if x.op == "select" else []


def _row(kernel: Kernel, load: Expr) -> tuple[Expr, Expr]:
    """The index and the size of its innermost dimension."""
    dim = kernel.orders[load.value][0]
    return index_of(load)[dim], shape_of(load)[dim]


def _is_unaligned(kernel: Kernel, index: Expr) -> bool:
    """Whether a window starts at a place that only the call knows, and a tile still pays."""
    if any(x.extent.op != "constant" for x in offsets_in(index)):
        return True
    is_long = any(x.extent.value > 9 for x in offsets_in(index))
    is_shifted = any(x.op == "parameter" for x in walk(index))
    return is_shifted and (is_long or kernel.vector in periods(kernel.terms))


def _summed_rows(kernel: Kernel) -> list[Expr]:
    """In a(n, d) - b(d, m), with threads along m, `a` can be read in packs along d."""
    others = [x for x in accesses(kernel.sums) if kernel.vector not in x.variables and x.args]
    along = {_row(kernel, x)[0] for x in others} - fixed_variables(kernel.terms)
    return [x for x in kernel.split if x in along and x.extent.op == "size"][:1]


def packed(kernel: Kernel, pack: int) -> Kernel | None:
    """None if its largest tensors could not be moved in packs."""
    vector, fixed = kernel.vector, fixed_variables(kernel.terms)
    moving = [x for x in accesses(kernel.sums) if vector in x.variables]
    heavy = [x for x in moving if weight(x) >= HEAVY * weight(moving[0])]
    # There is no atomic maximum of a pack.
    if not vector or vector in fixed or any(x.value.is_keys for x in targets(kernel.sums)):
        return None
    if any(only_dimension(x, vector) != kernel.orders[x.value][0] for x in heavy):
        return None
    rows = [_row(kernel, x) for x in heavy]
    aligned = [row for row in rows if not _is_unaligned(kernel, row[0])]
    if not aligned or (pack > 4 and aligned != rows):
        return None
    # A window is unrolled, which leaves its offsets constant. One of unknown length is loaded by
    # the element, but four offsets of four neighbours still share their loads.
    offsets = ordered({x for i, _ in rows for x in i.variables if x.kind is Kind.WINDOW} - {vector})
    sides = {x: x.extent.value if x.extent.op == "constant" else 4 for x in offsets}
    if prod(sides.values()) > MOST_OFFSETS or sides.keys() & fixed:
        return None
    summed = _summed_rows(kernel) if pack == 4 else []
    sizes = [x.extent for x in (vector, *summed)] + [part for row in aligned for part in row]
    in_packs = {
        y: node("in_packs", Type.INT, (y,), pack) * pack for x in sizes for y in _sizes_in(x)
    }
    assume = substitution(in_packs)
    start = variable("start", vector.extent, Kind.LOOP) * pack
    first = substitution(in_packs | {vector: start} | dict.fromkeys(offsets, ZERO))
    if pack_width(ONE, assume(vector.extent), pack) < pack:
        return None
    if any(pack_width(first(index), assume(size), pack) < 2 for index, size in aligned):
        return None
    tile = kernel.tile | sides | dict.fromkeys([vector, *summed], pack)
    return _mapped(replace(kernel, tile=tile, pack=pack, multiples=tuple(in_packs)), assume)
