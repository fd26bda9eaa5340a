"""Expressions. Equal ones are the same object, so `is` compares them and shared work is found.

A whole number is kept as a polynomial. So `(y + 1) + (r - 1)` is `y + r`, and two outputs of a
tile that reach the same element are seen to make the same load.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from enum import Enum
from functools import cache
from typing import Any

LARGEST_NARROW = 2**27  # of a constant. With the limits in host.py, a sum then fits in 32 bits


class Type(Enum):
    BOOL = "bool"
    INT = "int"
    FLOAT = "float"
    DOUBLE = "double"


class Kind(Enum):
    """What a variable counts. The value lists typical extents, by which tiles are judged."""

    BATCH = (1, 2, 8, 32)
    COORDINATE = (12, 32, 56, 100)
    LOOP = (4, 12, 32, 64)
    WINDOW = (3, 5, 7)  # an offset from a coordinate


class Expr:
    """`op` says what it is, `args` are its operands, and `value` is whatever else it needs."""

    __slots__ = ("args", "has_loads", "is_wide", "op", "serial", "type", "value", "variables")

    def __init__(self, op: str, type: Type, args: tuple["Expr", ...], value: Any) -> None:
        self.op, self.type, self.args, self.value = op, type, args, value
        self.serial = len(_KNOWN)
        own = [self] if op == "variable" else []
        self.variables: frozenset[Expr] = frozenset(own).union(*(x.variables for x in args))
        if op == "largest":  # over a vector's lanes
            self.variables -= {value}
        self.has_loads: bool = op in ("load", "counter") or any(x.has_loads for x in args)
        # Whether it needs 64 bits. The launcher checks that all others fit in 32.
        self.is_wide: bool = type is Type.INT and (
            op in ("truncate", "bits")
            or (op == "load" and (value.element, value.role) != ("int32", "temporary"))
            or (op == "constant" and abs(value) > LARGEST_NARROW)
            or (op == "sum" and any(abs(factor) > LARGEST_NARROW for _, factor in value))
            or (op not in ("narrow", "load") and any(x.is_wide for x in args))
        )

    @property
    def is_uniform(self) -> bool:
        """Whether it follows from the sizes and scalars alone, so that the host can work it out."""
        return not (self.variables or self.has_loads)

    @property
    def extent(self) -> "Expr":
        return self.args[0]

    @property
    def name(self) -> str:
        return str(self.value[0])

    @property
    def kind(self) -> Kind:
        return Kind(self.value[1])

    def __add__(self, other: "Expr | int") -> "Expr":
        if self.type is not Type.INT:
            return node("+", self.type, (self, self._like(other)))
        return polynomial([*coefficients(self).items(), *coefficients(self._like(other)).items()])

    def __sub__(self, other: "Expr | int") -> "Expr":
        if self.type is not Type.INT:
            return node("-", self.type, (self, self._like(other)))
        return self + -self._like(other)

    def __neg__(self) -> "Expr":
        return self * -1 if self.type is Type.INT else node("negate", self.type, (self,))

    def __mul__(self, other: "Expr | int") -> "Expr":
        other = self._like(other)
        if self.type is not Type.INT:
            one = constant(1, self.type)
            if self is one or other is one:
                return other if self is one else self
            return node("*", self.type, (self, other))
        pairs = ((a, b) for a in coefficients(self).items() for b in coefficients(other).items())
        return polynomial((tuple(ordered(m + n)), c * d) for (m, c), (n, d) in pairs)

    def _like(self, other: "Expr | int") -> "Expr":
        return other if isinstance(other, Expr) else constant(other, self.type)


Monomial = tuple[Expr, ...]
_KNOWN: dict[Hashable, Expr] = {}


def node(op: str, type: Type, args: tuple[Expr, ...] = (), value: Any = None) -> Expr:
    key = (op, type, args, repr(value) if isinstance(value, float) else value)  # 0.0 is not -0.0
    if key not in _KNOWN:
        _KNOWN[key] = Expr(op, type, args, value)
    return _KNOWN[key]


def constant(value: float, type: Type = Type.INT) -> Expr:
    convert = {Type.BOOL: bool, Type.INT: int}.get(type, float)
    return node("constant", type, value=convert(value))


ZERO, ONE = constant(0), constant(1)
FALSE, TRUE = constant(False, Type.BOOL), constant(True, Type.BOOL)


def parameter(text: str, type: Type = Type.INT, is_size: bool = False) -> Expr:
    """A number that the host knows, by its C++. A size is never negative."""
    return node("size" if is_size else "parameter", type, value=text)


def variable(name: str, extent: Expr, kind: Kind) -> Expr:
    """It takes each value from 0 up to `extent`."""
    return ZERO if extent is ONE else node("variable", Type.INT, (extent,), (name, kind))


def ordered(expressions: Iterable[Expr]) -> list[Expr]:
    """Sets iterate differently in each process, and a build must not."""
    return sorted(expressions, key=lambda x: x.serial)


@cache
def coefficients(x: Expr) -> Mapping[Monomial, int]:
    """A whole number's polynomial: the factor of each product of atoms."""
    if x.op == "sum":
        return dict(x.value)
    if x.op == "constant":
        return {(): x.value} if x.value else {}
    return {(x,): 1}


def polynomial(parts: Iterable[tuple[Monomial, int]]) -> Expr:
    total: dict[Monomial, int] = {}
    for monomial, factor in parts:
        total[monomial] = total.get(monomial, 0) + factor
    kept = sorted(((m, c) for m, c in total.items() if c), key=lambda p: [x.serial for x in p[0]])
    match kept:
        case []:
            return ZERO
        case [((), number)]:
            return constant(number)
        case [((atom,), 1)]:
            return atom
    atoms = dict.fromkeys(atom for monomial, _ in kept for atom in monomial)
    return node("sum", Type.INT, tuple(atoms), tuple(kept))


def offset_of(x: Expr) -> int:
    """A polynomial's constant term."""
    return coefficients(x).get((), 0)


def linear(x: Expr, atom: Expr) -> tuple[Expr, Expr] | None:
    """(a, rest) such that x is a * atom + rest, if `a` is uniform and `rest` lacks the atom."""
    having = [(m, c) for m, c in coefficients(x).items() if m.count(atom) == 1]
    factor = polynomial((tuple(a for a in m if a is not atom), c) for m, c in having)
    rest = x - polynomial(having)
    return (factor, rest) if having and factor.is_uniform and atom not in walk(rest) else None


def walk(*roots: Expr) -> Iterator[Expr]:
    """Each expression under the roots once, operands first."""
    seen: set[Expr] = set()

    def visit(x: Expr) -> Iterator[Expr]:
        if x not in seen:
            seen.add(x)
            for operand in x.args:
                yield from visit(operand)
            yield x

    for root in roots:
        yield from visit(root)
