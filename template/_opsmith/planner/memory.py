"""Which variable runs along memory, and so along neighbouring threads or a vector's lanes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from statistics import mean

from .expr import ONE, Expr, Kind, ordered, parameter, walk
from .inversion import is_rectangular
from .stages import Sum
from .terms import Tensor, index_of, shape_of

# What it costs to reach a tensor across its memory, beside reading it in order.
COPIED, SCATTERED, SUMMED_OVER_LANES, FEW_LANES = 1.0, 3.0, 2.5, 2.0
SHORT = 4  # so few elements in a row leave the next dimension as good as innermost


def typical(x: Expr) -> tuple[int, ...]:
    """A variable's likely extents."""
    extents: tuple[int, ...] = x.kind.value
    return (x.extent.value,) if x.extent.op == "constant" else extents


def count(variables: Iterable[Expr]) -> float:
    return prod(mean(typical(x)) for x in ordered(variables))


def weight(load: Expr) -> float:
    """About how many elements an access reaches in all."""
    reaching: set[Expr] = set()
    for index in index_of(load):
        others = {x for x in index.variables if x.kind is not Kind.WINDOW}
        reaching |= index.variables if index.has_loads or not others else others
    return count(reaching)


def accesses(sums: Sequence[Sum]) -> list[Expr]:
    """The heaviest first."""
    found = (x for one in sums for term in one.terms if term.target for x in term.accesses())
    return sorted(dict.fromkeys(found), key=lambda x: -weight(x))


def targets(sums: Sequence[Sum]) -> list[Expr]:
    return [*dict.fromkeys(term.target for one in sums for term in one.terms if term.target)]


def only_dimension(load: Expr, x: Expr) -> int | None:
    """The one dimension that moves with x, if it does so whatever the data."""
    moving = [dim for dim, index in enumerate(index_of(load)) if x in index.variables]
    through_data = any(y.op == "load" and x in y.variables for y in walk(*index_of(load)))
    return moving[0] if len(moving) == 1 and not through_data else None


@dataclass(frozen=True)
class Layout:
    """How a call's tensors lie in memory."""

    channels_last: bool

    def order(self, load: Expr) -> list[int]:
        """Its tensor's dimensions, innermost first."""
        rank, layout = len(shape_of(load)), load.value.layout
        is_last = self.channels_last if layout == "automatic" else layout == "channels_last"
        dims = [*reversed(range(rank))]
        if (inner := load.value.innermost) is not None:
            return [inner, *(dim for dim in dims if dim != inner)]
        return [1, *dims[:-2], 0] if is_last and rank in (4, 5) else dims

    def inner_dimensions(self, load: Expr) -> list[int]:
        """The innermost one, and those outside it for as long as rows are short."""
        found, length = [], 1
        for dim in self.order(load):
            found.append(dim)
            size = shape_of(load)[dim]
            if size.op != "constant" or (length := length * size.value) > SHORT:
                break
        return found

    def cost(self, load: Expr, x: Expr, is_written: bool) -> float:
        if x not in load.variables:
            return SUMMED_OVER_LANES * is_written
        dim = only_dimension(load, x)
        if dim in self.inner_dimensions(load):
            return 0
        return COPIED if dim is not None and can_copy(load.value, is_written) else SCATTERED

    def vector_variable(self, one: Sum) -> Expr | None:
        loads, written = accesses([one]), targets([one])
        loads = [*{(x.value, x.variables): x for x in loads}.values()]
        written = [x for x in loads if x.value in {y.value for y in written}]
        inner = {
            x
            for load in loads
            for dim in self.inner_dimensions(load)
            for x in index_of(load)[dim].variables
        }

        def cost(x: Expr) -> float:
            total = sum(weight(load) * self.cost(load, x, load in written) for load in loads)
            # Lanes that all load the same elements only repeat each other's work.
            is_idle = loads[0] not in written and not any(
                x in y.variables for y in loads if y not in written
            )
            total += SCATTERED * is_idle * weight(loads[0])
            is_short = mean(typical(x)) < 8 or x.kind is Kind.BATCH
            return total + FEW_LANES * is_short * weight(loads[0])

        candidates = [x for x in ordered(inner) if is_rectangular(x)] or one.kept
        return (
            min(reversed(candidates), key=cost, default=None)
            if loads
            else next(iter(one.kept[::-1]), None)
        )

    def orders(self, sums: Sequence[Sum], vector: Expr | None) -> dict[Tensor, list[int]]:
        """The order in which a kernel wants each tensor. One that has another is copied."""
        written = {load.value for load in targets(sums)}
        checked = [x for one in sums for term in one.terms for x in term.accesses()]
        found: dict[Tensor, list[int]] = {}
        for load in accesses(sums) + checked:
            order = self.order(load)
            dim = only_dimension(load, vector) if vector else None
            is_outer = dim is not None and dim not in self.inner_dimensions(load)
            if dim is not None and is_outer and can_copy(load.value, load.value in written):
                order = [dim, *(other for other in order if other != dim)]
            for tensor in (load.value, load.value.positions, load.value.ties):
                if tensor:
                    found.setdefault(tensor, order)
        return found


def can_copy(tensor: Tensor, is_written: bool) -> bool:
    return not is_written and tensor.role != "temporary"


def dense_dimensions(shape: Sequence[Expr], order: Sequence[int]) -> int:
    """How many inner dimensions have strides that are known at compile time."""
    known = 1
    for dim in order[:-1]:
        if shape[dim].op != "constant" or shape[dim].value > 16:
            break
        known += 1
    return min(known, len(order))


def strides(load: Expr, order: Sequence[int]) -> list[Expr]:
    shape, tensor = shape_of(load), load.value
    found = [
        parameter(f"{tensor.symbol}.strides[{dim}]", is_size=True) for dim in range(len(shape))
    ]
    stride = ONE
    for dim in order[: dense_dimensions(shape, order)]:
        found[dim], stride = stride, stride * shape[dim]
    return found
