"""Prints a kernel's body: its loops, its sums in registers, and where those go at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import prod

from .expr import FALSE, ONE, TRUE, ZERO, Expr, Type, offset_of, parameter, walk
from .host import on_host
from .kernels import Kernel
from .memory import targets
from .simplify import both, conjuncts, either
from .statements import BYTES, STORED, Address, Block, Statements
from .terms import Tensor, index_of, is_looked_up, like, shape_of
from .unrolling import SPLIT, Instance, Unrolled

SHORT_SUM = 256  # so many terms need no more than a float
MOST_SKIP_TESTS = 8


@dataclass
class Registers:
    """An array of sums, or of maxima, that lives in one block."""

    name: str
    type: str
    block: Block
    slots: dict[Expr, tuple[int, Instance]] = field(default_factory=dict)
    is_long: bool = False


class Body(Statements):
    def __init__(self, kernel: Kernel, lanes: int, real_bytes: int) -> None:
        self.unrolled = Unrolled(kernel, lanes)
        super().__init__(kernel, self.unrolled.lane, real_bytes)
        self.is_cpu = lanes > 1
        self.registers: dict[tuple[int, str], Registers] = {}
        self.partial: dict[Tensor, None] = {}  # results that several parts may each have a sum of
        self.atomic: dict[Tensor, str] = {}
        instances = self.unrolled.instances
        self.has_checks = any(not x.target and x.guard is not FALSE for x in instances)
        self.has_extremes = any(x.target and x.target.value.reduction != "sum" for x in instances)

        self.slab = self.slab_width()
        top = self.blocks[0]
        if self.has_checks:
            self.line(f"{'Mask' if self.is_cpu else 'bool'} out_of_range{{}};")
        depth = self.open_threads()
        self.root = self.blocks[-1]
        self.nest(instances, 0)
        if self.has_checks and not self.is_cpu:
            self.line("assert_in_range(!out_of_range);")
        self.finish(self.root)
        self.close_to(depth)
        if self.is_cpu:
            self.line(f"return {'!any(out_of_range)' if self.has_checks else 'true'};")
        own = "targets[{}]" if self.is_cpu else "{}"
        targets = [f"const Adder to_{x.name}({own.format(y)});" for x, y in self.atomic.items()]
        self.lines = targets + top.lines

    def close_to(self, depth: int) -> None:
        while len(self.blocks) > depth:
            self.close()

    # Loops

    def slab_width(self) -> Expr | None:
        """See slab_width() in planned/cuda.cuh."""
        kernel, table = self.kernel, self.table
        if not (table and kernel.vector) or self.unrolled.counters[kernel.vector] is ZERO:
            return None
        dims = zip(index_of(table), shape_of(table), strict=True)
        rows = prod((size for index, size in dims if is_looked_up(index)), start=ONE)
        each = (
            4 if table in targets(kernel.sums) else BYTES.get(table.value.element, self.real_bytes)
        )
        sizes = (
            self.unrolled.outer[0].extent,
            ONE * each * kernel.tile.get(kernel.vector, 1),
            rows,
        )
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

    def open_threads(self) -> int:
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
        return 1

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

    def nest(self, instances: Sequence[Instance], level: int) -> None:
        here = self.blocks[-1]
        inner: dict[Expr, list[Instance]] = {}
        for x in instances:
            if x.target and not x.is_atomic and self.is_known(x.target):
                self.register(x)  # it is stored even if it gets no term
            if len(x.loops) > level:
                inner.setdefault(x.loops[level], []).append(x)
        self.add_all([x for x in instances if len(x.loops) == level and x.guard is not FALSE], here)
        for loop, inside in inner.items():
            live = [x for x in inside if x.guard is not FALSE]
            if loop is not SPLIT and not live:
                continue
            depth = len(self.blocks)
            self.open_loop(loop, live)
            body = self.blocks[-1]
            self.nest(inside, level + 1)
            self.finish(body)
            self.close_to(depth)

    def is_known(self, x: Expr) -> bool:
        homes = (self.homes.get(y) for y in x.variables if y is not self.lane)
        return all(any(home is block for block in self.blocks) for home in homes)

    # Sums

    def register(self, x: Instance) -> tuple[Registers, str]:
        assert x.target
        tensor, block = x.target.value, self.home(x.target)
        block = block if block.depth > self.root.depth else self.root
        if block is not self.root and block.header.startswith("for (Rows"):
            block = self.blocks[block.depth + 1]
        type = "Floats" if self.is_cpu else "float"
        if tensor.reduction != "sum":
            is_wide = any(y.position.is_wide for y in self.unrolled.instances)
            type = f"Extreme<{type}, {'Index' if is_wide else 'int'}>"
        if (key := (block.depth, type)) not in self.registers:
            self.registers[key] = Registers(self.fresh("sums"), type, block)
        registers = self.registers[key]
        slot, _ = registers.slots.setdefault(x.target, (len(registers.slots), x))
        return registers, f"{registers.name}[{slot}]"

    def add_all(self, instances: Sequence[Instance], here: Block) -> None:
        adds: dict[str, int] = {}
        touched: dict[str, Registers] = {}
        for guard in dict.fromkeys(x.guard for x in instances if not x.target):
            self.line(f"out_of_range |= {self.operand(guard, self.is_cpu)};")
        for x in sorted((x for x in instances if x.target), key=_order_of_loads):
            assert x.target
            registers, total = self.register(x)
            live, value = (self.operand(y, self.is_cpu) for y in (x.guard, x.value))
            if (reduction := x.target.value.reduction) != "sum":
                position = self.operand(x.position, self.is_cpu, "Index" in registers.type)
                self.line(
                    f"{total}.offer({live}, {'-' * (reduction == 'min')}({value}), {position});"
                )
                continue
            if x.guard is TRUE:
                self.line(f"{total} += {value};")
            else:
                self.line(f"{total} = select({live}, {total} + {value}, {total});")
            adds[total] = adds.get(total, 0) + 1
            extents = [y.extent for y in x.loops]
            is_short = SPLIT not in x.loops and all(y.op == "constant" for y in extents)
            is_short = is_short and prod(y.value for y in extents) * adds[total] <= SHORT_SUM
            if registers.block is not here and not is_short:
                touched[registers.name] = registers
        for name, registers in touched.items():
            registers.is_long = True
            most = max(count for total, count in adds.items() if total.startswith(f"{name}["))
            self.line(f"long_{name}.count({name}, {most});")

    def finish(self, block: Block) -> None:
        """Declares the block's registers at its start, and writes them out at its end."""
        own = [self.registers.pop(key) for key in [*self.registers] if key[0] == block.depth]
        is_shared = block is self.root and bool(self.unrolled.split)
        for registers in own:
            name, count = registers.name, len(registers.slots)
            block.lines.insert(0, f"{registers.type} {name}[{count}] = {{}};")
            if registers.is_long:
                block.lines[1:1] = [
                    f"Totals<{registers.type}, {count}> totals_{name};",
                    f"LongSums<{registers.type}, {count}> long_{name}(totals_{name});",
                ]
                self.line(f"long_{name}.finish({name});")
            if is_shared and not self.is_cpu:
                self.line(f"worker.combine({name});")
        if own and is_shared and not self.is_cpu:
            self.line("if (!worker.leads) return;")
        for registers in own:
            self.write(registers, is_shared)

    def write(self, registers: Registers, is_shared: bool) -> None:
        results: list[tuple[Tensor, Address, Instance, str]] = []
        for target, (slot, x) in registers.slots.items():
            total, tensor = f"{registers.name}[{slot}]", target.value
            if self.is_cpu and not self.varies(target):
                total = f"across_lanes({total})"
            fields: dict[Tensor | None, str] = {tensor: total}
            if tensor.reduction != "sum":
                sign = "-1" if tensor.reduction == "min" else "1"
                fields = {tensor: f"{total}.best({sign})", tensor.ties: f"{total}.ties"}
                if tensor.positions:
                    fields[tensor.positions] = (
                        f"as<{STORED[tensor.positions.element]}>({total}.where())"
                    )
            for result, text in fields.items():
                if result:
                    results.append((result, self.address(like(target, result)), x, text))

        def pack_of(result: tuple[Tensor, Address, Instance, str]) -> tuple[str, int, int, int]:
            tensor, at, x, _ = result
            return tensor.name, at.offset.serial, at.live.serial, x.owned.serial

        results.sort(key=lambda result: (pack_of(result), result[1].lane))
        for _, group in groupby(results, pack_of):
            members = [*group]
            tensor, at, x, _ = members[0]
            live = both(at.live, x.owned)
            is_parted = is_shared and not x.is_atomic and not self.has_extremes
            if [member[1].lane for member in members] == [*range(at.width)]:
                self.store(tensor, at.offset, live, x, is_parted, [m[3] for m in members])
            else:
                for _, own, _, text in members:
                    self.store(tensor, at.offset + own.lane, live, x, is_parted, [text])

    def may_collide(self, target: Expr) -> bool:
        """Whether neighbouring threads are likely to add to one element, as sorted indices do."""
        vector = self.unrolled.counters.get(self.kernel.vector or ZERO)
        parts = [x for x in walk(*index_of(target)) if vector in x.variables]
        return any(x.op == "load" and x.type is Type.INT for x in parts)

    def store(
        self,
        tensor: Tensor,
        offset: Expr,
        live: Expr,
        x: Instance,
        is_parted: bool,
        values: list[str],
    ) -> None:
        assert x.target
        if live is FALSE:
            return
        is_vector = self.varies(x.target)
        rest = ", ".join([self.operand(live, is_vector), *values])
        if x.is_atomic:
            self.atomic[tensor] = self.arguments.add(
                "TargetArgument", f"target(call, t_{tensor.name})"
            )
            add = f"to_{tensor.name}.add<{str(self.may_collide(x.target)).lower()}>"
            self.line(f"{add}({self.operand(offset, is_vector)}, {rest});")
        elif is_parted:
            self.partial[tensor] = None
            output = self.arguments.add("Parted", f"parted(call, t_{tensor.name}, work)")
            part = self.name(SPLIT) if self.is_cpu else "blockIdx.y"
            place = f"{output}, {part}, {self.operand(offset, is_vector)}"
            self.line(f"store_part<{STORED[tensor.element]}>({place}, {rest});")
        elif is_vector and not self.varies(offset):
            place = f"{self.pointer(tensor, ZERO, True)}, {self.operand(offset, True)}"
            self.line(f"store({place}, {rest});")
        else:
            function = f"store<{self.streaming(tensor)}>".removesuffix("<>")
            self.line(f"{function}({self.place(tensor, offset, True)}, {rest});")


def _order_of_loads(x: Instance) -> list[int]:
    """Terms that use the same element come together, so that it soon leaves its register."""
    if x.value.op != "*":
        return []
    loads = [y for y in x.value.args if y.op == "load"]
    widest = max(loads, key=lambda y: len(y.variables), default=None)
    return [offset_of(i) for i in index_of(widest)] if widest else []
