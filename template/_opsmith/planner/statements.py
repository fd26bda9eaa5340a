"""Prints expressions as C++ statements. Each is computed once, in the outermost loop that can."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from math import prod

from .bounds import is_nonnegative
from .expr import FALSE, ONE, TRUE, ZERO, Expr, Type, coefficients, node, offset_of, polynomial
from .host import Arguments, cpp_type, literal, magnitude, operation
from .kernels import Kernel
from .memory import strides
from .op import presence
from .packs import pack_width
from .simplify import both
from .terms import Tensor, element, index_of, is_inside, shape_of

STORED = {"real": "T", "acc": "float", "int32": "int", "int64": "Index", "bool": "bool"}
BYTES = {"acc": 4, "int32": 4, "int64": 8, "bool": 1}
VECTORS = {
    "bool": "Mask",
    "int": "Ints",
    "Index": "Indices",
    "float": "Floats",
    "double": "Doubles",
}


@dataclass
class Block:
    """The statements between two braces."""

    header: str
    depth: int
    lines: list[str] = field(default_factory=list)
    names: dict[object, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Address:
    """An element's place: `offset + lane`, where `offset` starts a pack of `width` elements."""

    offset: Expr
    live: Expr
    width: int
    lane: int


class Statements:
    def __init__(self, kernel: Kernel, lane: Expr, real_bytes: int) -> None:
        self.kernel, self.lane, self.real_bytes = kernel, lane, real_bytes
        self.arguments = Arguments()
        self.blocks = [Block("", 0)]
        self.homes: dict[Expr, Block] = {}
        self.alignments: dict[Tensor, int] = {}  # of each tensor in use, in elements
        self.shapes: dict[Tensor, Sequence[Expr]] = {}
        self.tables = kernel.tables if lane is ZERO else {}
        self.count = 0

    def line(self, text: str) -> None:
        self.blocks[-1].lines.append(text)

    def open(self, header: str) -> Block:
        self.blocks.append(Block(header, len(self.blocks)))
        return self.blocks[-1]

    def close(self) -> None:
        block = self.blocks.pop()
        self.blocks[-1].lines += [f"{block.header} {{", *(f"  {x}" for x in block.lines), "}"]

    def fresh(self, prefix: str) -> str:
        self.count += 1
        return f"{re.sub(r'#.*|[^A-Za-z0-9_]', '', prefix).strip('_')}_{self.count}"

    def bind(self, variable: Expr, name: str) -> None:
        self.homes[variable] = self.blocks[-1]
        self.blocks[-1].names[variable] = name

    def home(self, *expressions: Expr) -> Block:
        variables = frozenset().union(*(x.variables for x in expressions)) - {self.lane}
        return max(
            map(self.homes.__getitem__, variables), key=lambda b: b.depth, default=self.blocks[0]
        )

    def varies(self, x: Expr) -> bool:
        """Whether it is a vector."""
        return self.lane in x.variables

    def once(
        self, key: object, home: Block, type: str, text: Callable[[], str], prefix: str
    ) -> str:
        if key not in home.names:
            value = text()
            home.names[key] = name = self.fresh(prefix)
            home.lines.append(f"const {type} {name} = {value};")
        return home.names[key]

    def name(self, x: Expr) -> str:
        if x.is_uniform:
            return self.arguments.number(x)
        if x is self.lane:
            return "kLaneNumbers"
        if x.op == "detach":
            return self.name(x.args[0])
        type = VECTORS[cpp_type(x)] if self.varies(x) else cpp_type(x)
        prefix = x.value.name if x.op == "load" else x.type.value[0]
        return self.once(x, self.home(x), type, lambda: self.text(x), prefix)

    def operand(self, x: Expr, is_vector: bool, is_wide: bool = False) -> str:
        text = self.name(x)
        if is_wide and x.type is Type.INT and not x.is_wide:
            text = f"as<Index>({text})"
        return f"lanes({text})" if is_vector and not self.varies(x) else text

    def text(self, x: Expr) -> str:
        is_wide = (any(y.is_wide for y in x.args) and x.op != "select") or x.is_wide

        def operand(y: Expr) -> str:
            return self.operand(y, self.varies(x), is_wide and x.op not in ("narrow", "convert"))

        match x.op:
            case "load":
                is_widened = (
                    x.is_wide and x.value.element == "int32" and self.address(x).live is not FALSE
                )
                return f"as<Index>({self.load(x)})" if is_widened else self.load(x)
            case "sum":
                return self.sum(x, operand)
            case "is_negative" | "is_zero":
                offset, symbol = offset_of(x.args[0]), "<" if x.op == "is_negative" else "=="
                return f"truth({operand(x.args[0] - offset)} {symbol} {operand(ZERO - offset)})"
            case "and":
                *others, last = sorted(x.args, key=lambda y: (self.home(y).depth, self.varies(y)))
                return f"{operand(both(*others))} & {operand(last)}"
            case "clamped":
                return f"lesser({operand(x.args[0])}, {operand(x.args[1] - 1)})"
            case "largest":
                return f"largest({self.name(x.args[0])})"
            case "narrow":
                return f"as<int>({operand(x.args[0])})"
            case "floor_divide" | "modulo" | "quotient" | "remainder":
                return self.division(x, operand)
        return operation(x, operand)

    def sum(self, x: Expr, operand: Callable[[Expr], str]) -> str:
        """One more summand on a shorter sum, which a tile's other elements are likely to share."""
        groups: dict[tuple[Expr, ...], list[tuple[tuple[Expr, ...], int]]] = {}
        for monomial, c in coefficients(x).items():
            moving = tuple(atom for atom in monomial if not atom.is_uniform)
            groups.setdefault(moving, []).append((tuple(a for a in monomial if a.is_uniform), c))
        if () in groups:
            last = ZERO + offset_of(x) if offset_of(x) else polynomial(groups[()])
            self.arguments.number(last, is_summand=not x.is_wide)
            return f"{operand(x - last)} + {operand(last)}"
        if not x.is_wide:
            self.arguments.magnitudes[magnitude(x)] = None
        atoms = max(groups, key=lambda m: (self.home(*m).depth, any(map(self.varies, m))))
        factor = polynomial(groups[atoms])
        rest = x - prod(atoms, start=factor)
        product = " * ".join(map(operand, atoms if factor is ONE else (*atoms, factor)))
        return product if rest is ZERO else f"{operand(rest)} + {product}"

    def division(self, x: Expr, operand: Callable[[Expr], str]) -> str:
        numerator, divisor = x.args
        is_power = divisor.op == "constant" and divisor.value > 0 and divisor.value.bit_count() == 1
        if is_power and x.op == "floor_divide":
            return f"{operand(numerator)} >> {divisor.value.bit_length() - 1}"
        if is_power and x.op == "modulo":
            return f"{operand(numerator)} & {literal(divisor - 1)}"
        if x.op in ("modulo", "remainder"):
            whole = node("floor_divide" if x.op == "modulo" else "quotient", Type.INT, x.args)
            return f"{operand(numerator)} - {operand(whole)} * {operand(divisor)}"
        if not divisor.is_uniform:
            return f"safe_quotient({operand(numerator)}, {operand(divisor)})"
        by = f"Index({self.name(divisor)})" if x.is_wide else self.arguments.divider(divisor)
        return f"{'divide' if is_nonnegative(numerator) else x.op}({operand(numerator)}, {by})"

    # Memory

    def streaming(self, tensor: Tensor, before: str = "") -> str:
        """What passes by a table should not push it out of the cache."""
        return f"{before}kStreaming" if self.tables and tensor not in self.tables else ""

    def pointer(self, tensor: Tensor, offset: Expr, is_written: bool) -> str:
        """A constant offset stays out of the variable, to become part of the instruction."""
        type = ("" if is_written else "const ") + STORED[tensor.element] + "*"
        data = self.arguments.add("void*", f"{tensor.symbol}.data", tensor.symbol)
        base = polynomial(
            p for p in coefficients(offset).items() if not all(x.is_uniform for x in p[0])
        )
        start = f"static_cast<{type}>({data})"
        name = self.once(
            (tensor, base),
            self.home(base),
            "auto",
            lambda: f"plus({start}, {self.name(base)})",
            "p",
        )
        # A step from one row of a tile to the next is then a single instruction.
        if (step := offset - base - offset_of(offset)) is not ZERO:
            name = f"plus({name}, {self.arguments.number(step, is_summand=True)})"
        return f"{name} + {offset_of(offset)}".removesuffix(" + 0")

    def address(self, load: Expr, may_pack: bool = True) -> Address:
        tensor, order = load.value, self.kernel.orders[load.value]
        index, shape, width, lane = [*index_of(load)], shape_of(load), 1, 0
        if order and may_pack:
            most = min(self.kernel.pack, 16 // BYTES.get(tensor.element, self.real_bytes))
            width = pack_width(index[order[0]], shape[order[0]], most)
            lane = offset_of(index[order[0]]) % width
            index[order[0]] -= lane
        self.alignments[tensor] = max(self.alignments.get(tensor, 1), width)
        self.shapes[tensor] = shape
        live = both(is_inside(element(tensor, index, shape)), presence(tensor))
        narrow = [_narrowed(i, size) for i, size in zip(index, shape, strict=True)]
        offset = reduce(Expr.__add__, map(Expr.__mul__, narrow, strides(load, order)), ZERO)
        return Address(offset, live, width, lane)

    def place(self, tensor: Tensor, offset: Expr, is_written: bool) -> str:
        """On the CPU: where a vector starts, or else a tensor and the offset of each lane."""
        start = offset - self.lane
        if not self.varies(offset) or not self.varies(start):
            return self.pointer(tensor, start if self.varies(offset) else offset, is_written)
        return f"{self.pointer(tensor, ZERO, is_written)}, {self.name(offset)}"

    def place_of_lanes(self, tensor: Tensor, offset: Expr) -> str:
        """As `place`, for a load. Lanes may also lie in a fixed pattern, as a stride of 2 makes."""
        moving = (p for p in coefficients(offset).items() if any(map(self.varies, p[0])))
        pattern = polynomial(moving)
        if pattern is self.lane:
            return self.place(tensor, offset, False)
        data = self.pointer(tensor, ZERO, False)
        if pattern.variables - {self.lane} or pattern.has_loads or tensor.type is not Type.FLOAT:
            return f"{data}, {self.operand(offset, True)}"
        extent = self.arguments.add("Index", f"{tensor.symbol}.extent()")
        lanes = self.once(
            ("pattern", pattern),
            self.blocks[0],
            "Pattern",
            lambda: self.operand(pattern, True),
            "at",
        )
        return f"{data}, {extent}, {self.name(offset - pattern)}, {lanes}"

    def load(self, x: Expr) -> str:
        tensor, at = x.value, self.address(x)
        if at.live is FALSE:
            return "{}"
        if self.varies(x):
            place = self.place_of_lanes(tensor, at.offset)
            return f"load_lanes({place}, {self.operand(at.live, True)})"

        def read() -> str:
            function = (
                "load" if at.width == 1 else f"load_pack<{at.width}{self.streaming(tensor, ', ')}>"
            )
            live = "" if at.live is TRUE else f", {self.name(at.live)}"
            return f"{function}({self.pointer(tensor, at.offset, False)}{live})"

        if at.width == 1:
            return read()
        key = (tensor, at.offset, at.live, at.width)
        return f"{self.once(key, self.home(at.offset, at.live), 'auto', read, 'pack')}[{at.lane}]"


def _narrowed(index: Expr, size: Expr) -> Expr:
    """An index that is in range fits in 32 bits, and no other is used."""
    if not index.is_wide:
        return index
    wide = polynomial(p for p in coefficients(index).items() if p[0])
    return (
        node("narrow", Type.INT, (wide, size)) + offset_of(index)
        if abs(offset_of(index)) < 64
        else node("narrow", Type.INT, (index, size))
    )
