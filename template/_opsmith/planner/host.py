"""What the host works out for a kernel: its uniform numbers, and whether its indices fit."""

import math
from collections.abc import Callable

from .expr import Expr, Type, coefficients, polynomial

INFIX = {"+", "-", "*", "/"}


def cpp_type(x: Expr) -> str:
    return "Index" if x.is_wide else x.type.value


def literal(x: Expr) -> str:
    if x.type is Type.BOOL:
        return str(x.value).lower()
    if x.type is Type.INT:
        wrapped = (x.value + 2**63) % 2**64 - 2**63
        return f"Index({wrapped}ll)" if x.is_wide else str(x.value)
    if not math.isfinite(x.value):
        text = "NAN" if math.isnan(x.value) else "INFINITY" if x.value > 0 else "-INFINITY"
        return f"{x.type.value}({text})"
    is_plain = x.type is Type.DOUBLE or x.value == 0 or 1e-30 < abs(x.value) < 1e30
    return f"{x.value!r}{'f' * (x.type is Type.FLOAT)}" if is_plain else f"float({x.value!r})"


def operation(x: Expr, text: Callable[[Expr], str]) -> str:
    """The C++ of the operations that read the same on the host and on a device."""
    a = [*map(text, x.args)]
    match x.op:
        case op if op in INFIX:
            return f"{a[0]} {op} {a[1]}"
        case "negate":
            return f"-({a[0]})" if a[0].startswith("-") else f"-{a[0]}"
        case "bits":
            return f"{a[0]} {x.value} {a[1]}"
        case "compare":
            return f"truth({a[0]} {x.value} {a[1]})"
        case "not":
            return f"opposite({a[0]})"
        case "detach":
            return a[0]
        case "convert":
            return f"as<{x.type.value}>({a[0]})"
        case "truncate":
            return f"as<Index>(apply(Truncated<{x.value}>{{}}, {a[0]}))"
        case "call":
            return f"apply(fn::{x.value}{{}}, {', '.join(a)})"
        case "slope" | "has_slope":
            name, i = x.value
            kind = "Slope" if x.op == "slope" else "HasSlope"
            return f"apply({kind}Of<fn::{name}, {i}>{{}}, {', '.join(a)})"
        case "min" | "max":
            return f"{'lesser' if x.op == 'min' else 'greater'}({', '.join(a)})"
    return f"{x.op}({', '.join(a)})"


def on_host(x: Expr) -> str:
    """A uniform expression. Whole numbers have 64 bits there."""

    def operand(y: Expr) -> str:
        text = on_host(y)
        if y.op == "constant":
            return f"Index({text})" if y.type is Type.INT else text
        return text if y.op in ("size", "parameter") else f"({text})"

    match x.op:
        case "constant":
            return literal(x)
        case "size" | "parameter":
            return f"float({x.value})" if x.type is Type.FLOAT else str(x.value)
        case "sum":
            products = (
                " * ".join([str(c)] * (c != 1 or not monomial) + [*map(operand, monomial)])
                for monomial, c in reversed([*coefficients(x).items()])
            )
            return " + ".join(products).replace("+ -", "- ")
        case "in_packs":
            return f"{operand(x.args[0])} / {x.value}"
        case "is_negative" | "is_zero":
            return f"{operand(x.args[0])} {'<' if x.op == 'is_negative' else '=='} 0"
        case "and":
            return " && ".join(map(operand, x.args))
        case "floor_divide" | "modulo" | "quotient" | "remainder":
            return f"host::{x.op}({', '.join(map(operand, x.args))})"
        case "narrow":
            return operand(x.args[0])
    return operation(x, operand)


def magnitude(x: Expr) -> str:
    """C++ for a double that a 32-bit number's absolute value never exceeds."""
    if x.is_uniform:
        return f"{abs(x.value)}." if x.op == "constant" else f"magnitude({on_host(x)})"
    match x.op:
        case "sum":
            uniform = polynomial(p for p in coefficients(x).items() if _is_uniform(p[0]))
            products = [
                " * ".join([f"{abs(c)}."] * (abs(c) != 1) + [*map(magnitude, monomial)])
                for monomial, c in coefficients(x - uniform).items()
            ]
            return f"({' + '.join(products + [magnitude(uniform)] * bool(coefficients(uniform)))})"
        case "variable" | "largest" | "clamped" | "modulo" | "remainder" | "narrow":
            return magnitude(x.args[-1])
        case "load":  # the number of a maximum's winner
            return f"{2**29}."
        case "pixel":
            return f"({magnitude(x.args[1])} + 2)"
        case "floor_divide":
            return f"({magnitude(x.args[0])} / {magnitude(x.args[1])} + 1)"
        case "quotient":
            return magnitude(x.args[0])
    return f"std::max({magnitude(x.args[-2])}, {magnitude(x.args[-1])})"


def _is_uniform(monomial: tuple[Expr, ...]) -> bool:
    return all(atom.is_uniform for atom in monomial)


class Arguments:
    """The members of a kernel's argument, each with its value on the host."""

    def __init__(self) -> None:
        self.members: dict[tuple[str, str], str] = {}
        # No magnitude may pass 1.6e9. A uniform summand counts four times, to leave it room.
        self.magnitudes: dict[str, None] = {}

    def add(self, type: str, value: str, name: str = "") -> str:
        return "a." + self.members.setdefault((type, value), name or f"u{len(self.members)}")

    def number(self, x: Expr, is_summand: bool = False) -> str:
        if x.op == "constant":
            return literal(x)
        if cpp_type(x) == "int":
            self.magnitudes["4 * " * is_summand + magnitude(x)] = None
        return self.add(cpp_type(x), f"{cpp_type(x)}({on_host(x)})")

    def divider(self, x: Expr) -> str:
        if x.op == "constant":
            return literal(x)
        self.magnitudes[magnitude(x)] = None
        return self.add("Divider32", f"divider({on_host(x)})")
