"""Writes out a tile: each term becomes one instance for each element of the tile."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from .expr import ZERO, Expr, Kind, Type, constant, node, ordered, variable
from .inversion import is_rectangular
from .kernels import Kernel
from .simplify import at, both, ceil_divide, clamped, conjuncts, is_zero, less, substitution
from .terms import Term, index_of, is_inside
from .tiles import is_unrolled, side_of

# Stands for the loop over the split variables, and for which of its threads this is.
SPLIT = node("variable", Type.INT, (constant(2**20),), ("part", Kind.LOOP))


@dataclass(frozen=True)
class Instance:
    loops: tuple[Expr, ...]  # around it, outermost first
    guard: Expr
    target: Expr | None
    value: Expr
    position: Expr
    is_atomic: bool
    owned: Expr  # false for a stored element that lies past the end of a partial tile


def _factors(x: Expr) -> list[Expr]:
    return [y for operand in x.args for y in _factors(operand)] if x.op in ("*", "negate") else [x]


def _without_implied(guard: Expr, value: Expr) -> Expr:
    """Drops the tests that only keep a gradient of zero, from outside its tensor, out of a sum.

    The product is zero anyway unless another factor is not finite. So that one must be outside
    too, or be a weight, which then spoils the elements all around as well.
    """
    factors = [x for x in _factors(value) if not x.is_uniform]
    if not all(x.op == "load" for x in factors):
        return guard

    def is_implied(test: Expr) -> bool:
        zeroed = [x for x in factors if test in conjuncts(is_inside(x))]
        moving = {x for x in test.variables if x.kind is not Kind.WINDOW}
        is_gradient = any(x.value.is_gradient for x in zeroed)
        return (
            is_gradient
            and bool(moving)
            and not any(x.variables & moving for x in factors if x not in zeroed)
        )

    return both(*(test for test in conjuncts(guard) if not is_implied(test)))


class Unrolled:
    """Variable x becomes `side * x + i`, where the new x counts tiles and i is a constant."""

    def __init__(self, kernel: Kernel, lanes: int) -> None:
        self.kernel = kernel
        self.holds_results = any({*one.kept} & {*kernel.split} for one in kernel.sums)
        self.lane = variable("lane", constant(lanes), Kind.LOOP)
        self.offsets: dict[Expr, Expr] = {}
        self.counters: dict[Expr, Expr] = {}
        positions: dict[Expr, Expr] = {}
        for x in ordered({x for term in kernel.terms for x in term.variables}):
            name = f"{x.name}#{x.serial}"  # no two may turn out the same
            if not is_rectangular(x):
                # A vector's lanes run such a loop for as long as the longest of them needs.
                extent = substitution(positions)(x.extent)
                if self.lane in extent.variables:
                    extent = node("largest", Type.INT, (extent,), self.lane)
                self.counters[x] = positions[x] = variable(name, extent, x.kind)
                continue
            side = side_of(kernel.tile, x)
            offset = self.offsets[x] = variable(f"{name}+", constant(side), x.kind)
            if x is kernel.vector and lanes > 1:
                side, offset = lanes, self.lane
            self.counters[x] = variable(name, ceil_divide(x.extent, constant(side)), x.kind)
            positions[x] = self.counters[x] * side + offset
        self.put = substitution(positions)
        # Past the end of a partial tile, loads repeat the last element. So a loop needs no test.
        repeating = {x: clamped(positions[x], x.extent) for x in self.repeating()}
        self.put_in_loads = substitution(positions | repeating)
        self.outer = [self.counters[x] for x in kernel.outer if self.counters[x] is not ZERO]
        self.split = [self.counters[x] for x in kernel.split if self.counters[x] is not ZERO]
        self.instances = [
            instance
            for one in kernel.sums
            for term in one.terms
            for instance in self.instances_of(term, one.kept, one.is_atomic)
        ]

    def repeating(self) -> list[Expr]:
        kernel = self.kernel
        spread = {*kernel.outer, *kernel.split}
        loops = [x for t in kernel.terms for x in t.variables if x not in spread]
        if not kernel.split and all(is_unrolled(kernel.tile, x) for x in loops):
            return []
        loads = [x for term in kernel.terms for x in term.accesses()]
        sliding = {
            y
            for x in loads
            for i in index_of(x)
            if len(i.variables) > 1
            for y in i.variables
            if i.op == "sum" and any(z.kind is Kind.WINDOW for z in i.variables)
        }
        inner = {
            y
            for x in loads
            for dim in kernel.orders[x.value][:1]
            for y in index_of(x)[dim].variables
        }
        return [
            x
            for x in kernel.outer
            if side_of(kernel.tile, x) > 1 and x not in sliding | inner and x is not kernel.vector
        ]

    def exists(self, x: Expr) -> Expr:
        return less(self.put(x), self.put(x.extent))

    def loops_of(self, term: Term) -> list[Expr]:
        kernel = self.kernel
        own = [x for x in term.variables if x not in kernel.outer + kernel.split]
        # Windows go outside, so that their index arithmetic is done once for a long sum. But what
        # is stored inside the split loop needs all its terms there.
        before = [
            x for x in own if x.kind is Kind.WINDOW and is_rectangular(x) and not self.holds_results
        ]
        after = sorted((x for x in own if x not in before), key=lambda x: not is_rectangular(x))
        is_split = self.split and {*term.variables} & {*kernel.split}
        loops = [self.counters[x] for x in (*before, *after)]
        loops[len(before) : len(before)] = [SPLIT] if is_split else []
        return [x for x in loops if x is not ZERO]

    def instances_of(
        self, term: Term, kept: tuple[Expr, ...], is_atomic: bool
    ) -> Iterator[Instance]:
        kernel, loops = self.kernel, self.loops_of(term)
        is_stored = term.target is not None and not is_atomic
        owned = both(*(self.exists(x) for x in kept if is_stored))
        guards = [self.exists(x) for x in term.variables if not (is_stored and x in kept)]
        # A term that lacks some variables of the loop around it is added in just one turn of those.
        lacking = [x for x in kernel.split if x not in term.variables]
        if SPLIT in loops:
            guards += [is_zero(self.counters[x]) for x in lacking]
        elif self.split:
            guards.append(is_zero(SPLIT))
        if kernel.vector not in term.variables:
            guards.append(is_zero(self.lane))
        guard, value, position = map(self.put_in_loads, term.roots[:3])
        if is_stored and term.target and term.target.value.reduction == "sum":
            guard = _without_implied(guard, value)
        parts = [both(guard, *guards), owned, value, position, *map(self.put, term.roots[3:])]
        offsets = [x for y in term.variables if (x := self.offsets.get(y, ZERO)) is not ZERO]
        for values in product(*(range(x.extent.value) for x in offsets)):
            found = parts
            for x, i in zip(offsets, values, strict=True):
                found = [at(part, x, i) for part in found]
            guard, own, value, position, *target = found
            yield Instance(
                tuple(loops), guard, next(iter(target), None), value, position, is_atomic, own
            )
