"""Prints how a thread finds its tile, and the loops that it runs."""

from collections.abc import Sequence
from math import prod

from .expr import ONE, TRUE, ZERO, Expr, parameter
from .host import on_host
from .kernels import Kernel
from .memory import targets
from .simplify import both, conjuncts, either
from .statements import BYTES, Statements
from .terms import index_of, is_looked_up, shape_of
from .unrolling import SPLIT, Instance, Unrolled

MOST_SKIP_TESTS = 8


class Threads(Statements):
    def __init__(self, kernel: Kernel, lanes: int, real_bytes: int) -> None:
        self.unrolled = Unrolled(kernel, lanes)
        super().__init__(kernel, self.unrolled.lane, real_bytes)
        self.is_cpu = lanes > 1
        self.slab = self.slab_width()

    def close_to(self, depth: int) -> None:
        while len(self.blocks) > depth:
            self.close()

    def slab_width(self) -> Expr | None:
        """See slab_width() in planned/cuda.cuh."""
        kernel = self.kernel
        if not (self.tables and kernel.vector) or self.unrolled.counters[kernel.vector] is ZERO:
            return None
        column = ZERO  # the bytes of one, in all tables
        for table in self.tables.values():
            dims = zip(index_of(table), shape_of(table), strict=True)
            rows = prod((size for index, size in dims if is_looked_up(index)), start=ONE)
            is_written = table in targets(kernel.sums)
            column += rows * (4 if is_written else BYTES.get(table.value.element, self.real_bytes))
        side = kernel.tile.get(kernel.vector, 1)
        sizes = (self.unrolled.outer[0].extent, ONE * side * self.real_bytes, column * side)
        return parameter(f"slab_width({', '.join(map(on_host, sizes))})", is_size=True)

    def extent_of(self, x: Expr) -> Expr:
        """Among the threads of one slab."""
        return self.slab if self.slab and x is self.unrolled.outer[0] else x.extent

    def decode(self, variables: Sequence[Expr], number: str) -> None:
        """Takes a flat number apart. The first variable is the fastest."""
        rest = self.fresh("rest")
        if variables:
            self.line(f"int {rest} = {number};")
        for x in variables:
            extent = self.extent_of(x)
            value = (
                rest if x is variables[-1] else f"take({rest}, {self.arguments.divider(extent)})"
            )
            if extent is not x.extent:
                value += f" + blockIdx.z * {self.name(extent)}"
            self.bind(x, name := self.fresh(x.name))
            self.line(f"const int {name} = {value};")

    def open_rows(self, variables: Sequence[Expr], span: str, is_outer: bool) -> None:
        """The CPU runs its flat numbers row by row, so that most work is in a plain loop."""
        rows, first = self.fresh("rows"), next(iter(variables), None)
        self.open(
            f"for (Rows {rows}({span}, {self.name(first.extent) if first else 1}); {rows}.next();)"
        )
        self.decode(
            [*variables[1:], *[SPLIT] * (is_outer and bool(self.unrolled.split))], f"{rows}.row"
        )
        name = self.fresh(first.name if first else "only")
        self.open(f"for (int {name} = {rows}.begin; {name} < {rows}.end; ++{name})")
        if first:
            self.bind(first, name)

    def open_threads(self) -> None:
        outer = self.unrolled.outer
        if self.is_cpu:
            self.open_rows(outer, "tasks", is_outer=True)
        elif self.unrolled.split:
            self.line(f"const Worker<{str(self.is_along_sum).lower()}> worker(a.work);")
            self.bind(SPLIT, "worker.part")
            self.decode(outer, "worker.element")
        else:
            self.line("const int thread = thread_number();")
            self.line("if (thread >= a.work.elements) return;")
            self.decode(outer, "thread")

    @property
    def is_along_sum(self) -> bool:
        return self.kernel.vector in self.kernel.split

    def open_loop(self, x: Expr, instances: Sequence[Instance]) -> None:
        # What is stored inside the split loop is stored even where it gets no term.
        if x is not SPLIT or not self.unrolled.holds_results:
            self.skip_if_idle(instances)
        if x is SPLIT and self.is_cpu:
            return self.open_rows(self.unrolled.split, f"a.work.share({self.name(SPLIT)})", False)
        if x is SPLIT:
            self.open(
                "OP_NO_UNROLL for (int turn = worker.part; turn < worker.end; turn += a.work.parts)"
            )
            return self.decode(self.unrolled.split, "turn")
        end = self.name(x.extent)
        name, type = self.fresh(x.name), "Index" if x.is_wide else "int"
        self.open(f"OP_NO_UNROLL for ({type} {name} = 0; {name} < {end}; ++{name})")
        self.bind(x, name)

    def skip_if_idle(self, instances: Sequence[Instance]) -> None:
        known = {x for x, block in self.homes.items() if any(block is b for b in self.blocks)}
        known.add(self.lane)
        tests = dict.fromkeys(
            both(*(part for part in conjuncts(x.guard) if part.variables <= known))
            for x in instances
        )
        if len(tests) <= MOST_SKIP_TESTS and (test := either(*tests)) is not TRUE:
            self.open(f"if (any({self.name(test)}))")

    def is_known(self, x: Expr) -> bool:
        homes = (self.homes.get(y) for y in x.variables if y is not self.lane)
        return all(any(home is block for block in self.blocks) for home in homes)
