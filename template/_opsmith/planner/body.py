"""Prints a kernel's body: its sums in registers, and where those go at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import prod

from .expr import FALSE, TRUE, ZERO, Expr, Type, offset_of, walk
from .kernels import Kernel
from .simplify import both
from .statements import STORED, Address, Block
from .terms import Tensor, index_of, like
from .threads import Threads
from .unrolling import SPLIT, Instance

SHORT_SUM = 256  # so many terms need no more than a float


@dataclass
class Registers:
    """An array of sums, or of maxima, that lives in one block."""

    name: str
    type: str
    block: Block
    slots: dict[Expr, tuple[int, Instance]] = field(default_factory=dict)
    is_long: bool = False


class Body(Threads):
    def __init__(self, kernel: Kernel, lanes: int, real_bytes: int) -> None:
        super().__init__(kernel, lanes, real_bytes)
        self.registers: dict[tuple[int, str], Registers] = {}
        self.partial: dict[Tensor, None] = {}  # results that several parts may each have a sum of
        self.atomic: dict[Tensor, str] = {}
        instances = self.unrolled.instances
        self.has_checks = any(not x.target and x.guard is not FALSE for x in instances)
        self.has_extremes = any(x.target and x.target.value.reduction != "sum" for x in instances)

        top = self.blocks[0]
        if self.has_checks:
            self.line(f"{'Mask' if self.is_cpu else 'bool'} out_of_range{{}};")
        self.open_threads()
        self.root = self.blocks[-1]
        self.nest(instances, 0)
        if self.has_checks and not self.is_cpu:
            self.line("assert_in_range(!out_of_range);")
        self.finish(self.root)
        self.close_to(1)
        if self.is_cpu:
            self.line(f"return {'!any(out_of_range)' if self.has_checks else 'true'};")
        own = "targets[{}]" if self.is_cpu else "{}"
        targets = [f"const Adder to_{x.symbol}({own.format(y)});" for x, y in self.atomic.items()]
        self.lines = targets + top.lines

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
            if tensor.is_keys:
                fields = {tensor: f"{total}.{'key' if tensor.element == 'int32' else 'place()'}"}
            elif tensor.reduction != "sum":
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
            return tensor.symbol, at.offset.serial, at.live.serial, x.owned.serial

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
        if tensor.is_keys:
            place = f"{self.pointer(tensor, ZERO, True)}, {self.operand(offset, is_vector)}"
            self.line(f"raise_keys({place}, {rest});")
        elif x.is_atomic:
            self.atomic[tensor] = self.arguments.add(
                "TargetArgument", f"target(call, {tensor.symbol})"
            )
            add = f"to_{tensor.symbol}.add<{str(self.may_collide(x.target)).lower()}>"
            self.line(f"{add}({self.operand(offset, is_vector)}, {rest});")
        elif is_parted:
            self.partial[tensor] = None
            output = self.arguments.add("Parted", f"parted(call, {tensor.symbol}, work)")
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
