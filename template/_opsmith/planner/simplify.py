"""Builds expressions in their simplest form, and rebuilds them after a substitution.

This is what makes a tile cheap. With x = 8 i + 3 and W = 8 w, the test `x < W` becomes `i < w`,
which all eight elements of the tile share, and `x % 2` becomes 1.
"""

import math
import operator
from collections.abc import Callable, Mapping
from functools import cache, reduce

from .bounds import is_nonnegative
from .expr import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Expr,
    Type,
    coefficients,
    constant,
    node,
    offset_of,
    ordered,
    polynomial,
)


def common_factor(*numbers: Expr) -> int:
    """Of all terms but the constant ones."""
    return math.gcd(*(c for x in numbers for monomial, c in coefficients(x).items() if monomial))


def _scaled_down(x: Expr, factor: int) -> Expr:
    return polynomial((monomial, c // factor) for monomial, c in coefficients(x).items())


@cache
def is_negative(x: Expr) -> Expr:
    if is_nonnegative(x):
        return FALSE
    if is_nonnegative(-x - 1):
        return TRUE
    return node("is_negative", Type.BOOL, (_scaled_down(x, common_factor(x)),))


def less(a: Expr, b: Expr) -> Expr:
    return is_negative(a - b)


def within(index: Expr, size: Expr) -> Expr:
    return both(is_negative(-index - 1), less(index, size))


@cache
def is_zero(x: Expr) -> Expr:
    if x.op == "constant":
        return constant(x.value == 0, Type.BOOL)
    if x.op == "remainder" and x.args[1].is_uniform:
        return is_zero(modulo(*x.args))
    factor = common_factor(x)
    if offset_of(x) % factor or is_nonnegative(x - 1) or is_nonnegative(-x - 1):
        return FALSE
    leading = list(coefficients(x).values())[-1]
    return node("is_zero", Type.BOOL, (_scaled_down(x, factor if leading > 0 else -factor),))


def negation(condition: Expr) -> Expr:
    match condition.op:
        case "constant":
            return constant(not condition.value, Type.BOOL)
        case "not":
            return condition.args[0]
        case "is_negative":
            return is_negative(-condition.args[0] - 1)
    return node("not", Type.BOOL, (condition,))


def conjuncts(condition: Expr) -> tuple[Expr, ...]:
    return condition.args if condition.op == "and" else () if condition is TRUE else (condition,)


@cache
def both(*conditions: Expr) -> Expr:
    strictest: dict[Expr, Expr] = {}  # of x < 3 and x < 5, only the first is kept
    for part in (part for condition in conditions for part in conjuncts(condition)):
        key = part
        if part.op == "is_negative":
            key = part.args[0] - offset_of(part.args[0])
            if key in strictest and offset_of(strictest[key].args[0]) > offset_of(part.args[0]):
                continue
        strictest[key] = part
    parts = ordered(strictest.values())
    if FALSE in parts or any(negation(part) in parts for part in parts):
        return FALSE
    return node("and", Type.BOOL, tuple(parts)) if len(parts) > 1 else parts[0] if parts else TRUE


def either(*conditions: Expr) -> Expr:
    return negation(both(*map(negation, conditions)))


def select(condition: Expr, a: Expr, b: Expr) -> Expr:
    if condition.op == "constant" or a is b:
        return b if condition is FALSE else a
    if a.type is Type.BOOL:
        return either(both(condition, a), both(negation(condition), b))
    if a.type is not Type.INT:
        return node("select", a.type, (condition, a, b))
    # What both sides share stays outside, where an index's alignment can be seen.
    shared = polynomial(item for item in coefficients(a).items() if item in coefficients(b).items())
    a, b = a - shared, b - shared
    factor = math.gcd(*coefficients(a).values(), *coefficients(b).values())
    sides = (_scaled_down(a, factor), _scaled_down(b, factor))
    return shared + node("select", Type.INT, (condition, *sides)) * factor


def _divided(x: Expr, divisor: Expr) -> tuple[Expr, Expr]:
    """(q, r) such that x is q * divisor + r, with as much in q as is plain to see."""
    if x is divisor:
        return ONE, ZERO
    if len(coefficients(divisor)) != 1:
        return ZERO, x
    ((atoms, factor),) = coefficients(divisor).items()
    whole = []
    for monomial, c in coefficients(x).items():
        rest = list(monomial)
        if all(atoms.count(atom) <= monomial.count(atom) for atom in atoms):
            for atom in atoms:
                rest.remove(atom)
            if c % factor == 0 or not monomial:
                whole.append((tuple(rest), c // factor))
    quotient = polynomial(whole)
    return quotient, x - quotient * divisor


@cache
def floor_divide(x: Expr, divisor: Expr) -> Expr:
    """The divisor is uniform and positive, which the launcher checks."""
    whole, rest = _divided(x, divisor)
    if rest is ZERO or within(rest, divisor) is TRUE:
        return whole
    factor = math.gcd(common_factor(rest), *coefficients(divisor).values())
    operands = (_scaled_down(rest, factor), _scaled_down(divisor, factor))
    return whole + node("floor_divide", Type.INT, operands)


@cache
def modulo(x: Expr, divisor: Expr) -> Expr:
    rest = _divided(x, divisor)[1]
    if rest is ZERO or within(rest, divisor) is TRUE:
        return rest
    return node("modulo", Type.INT, (rest, divisor))


def ceil_divide(x: Expr, divisor: Expr) -> Expr:
    whole, rest = _divided(x, divisor)
    return whole if rest is ZERO else floor_divide(x - 1, divisor) + 1


def _is_floored(x: Expr, divisor: Expr) -> bool:
    return divisor.is_uniform and (is_nonnegative(x) or _divided(x, divisor)[1] is ZERO)


def quotient(x: Expr, divisor: Expr) -> Expr:
    """As C++ divides: towards zero."""
    if _is_floored(x, divisor):
        return floor_divide(x, divisor)
    if _is_floored(-x, divisor):
        return -floor_divide(-x, divisor)
    return node("quotient", Type.INT, (x, divisor))


def remainder(x: Expr, divisor: Expr) -> Expr:
    if _is_floored(x, divisor):
        return modulo(x, divisor)
    if _is_floored(-x, divisor):
        return -modulo(-x, divisor)
    return node("remainder", Type.INT, (x, divisor))


def _extreme(op: str, a: Expr, b: Expr) -> Expr:
    for low, high in ((a, b), (b, a)):
        if is_nonnegative(high - low):
            return low if op == "min" else high
    return node(op, Type.INT, (a, b))


def minimum(a: Expr, b: Expr) -> Expr:
    return _extreme("min", a, b)


def maximum(a: Expr, b: Expr) -> Expr:
    return _extreme("max", a, b)


def clamped(x: Expr, extent: Expr) -> Expr:
    """The lesser of x, which is not negative, and `extent - 1`, which is not either."""
    return x if less(x, extent) is TRUE else node("clamped", Type.INT, (x, extent))


def bits(symbol: str, a: Expr, b: Expr) -> Expr:
    """A bitwise operator. Shifts and masks of a power of two are arithmetic."""
    if b.op == "constant":
        if symbol in ("<<", ">>") and 0 <= b.value < 63:
            return a * 2**b.value if symbol == "<<" else floor_divide(a, constant(2**b.value))
        if symbol == "&" and b.value >= 0 and b.value & (b.value + 1) == 0:
            return modulo(a, b + 1)
        if a.op == "constant" and symbol in "&|^":
            apply = {"&": operator.and_, "|": operator.or_, "^": operator.xor}[symbol]
            return constant(apply(a.value, b.value))
    return node("bits", Type.INT, (a, b), symbol)


def convert(x: Expr, type: Type) -> Expr:
    """To a floating type, or from a bool."""
    if x.type is type:
        return x
    if x.type is Type.BOOL:
        return select(x, constant(1, type), constant(0, type))
    if x.op == "constant" and x.type is not Type.FLOAT:
        return constant(x.value, type)
    return node("convert", type, (x,))


def compare(symbol: str, a: Expr, b: Expr) -> Expr:
    if a.type is not Type.INT:
        return node("compare", Type.BOOL, (a, b), symbol)
    match symbol:
        case "<" | "<=":
            return less(a, b + (symbol == "<="))
        case ">" | ">=":
            return less(b, a + (symbol == ">="))
    return is_zero(a - b) if symbol == "==" else negation(is_zero(a - b))


BUILDERS: dict[str, Callable[..., Expr]] = {
    "is_negative": is_negative,
    "is_zero": is_zero,
    "not": negation,
    "and": both,
    "select": select,
    "floor_divide": floor_divide,
    "modulo": modulo,
    "quotient": quotient,
    "remainder": remainder,
    "clamped": clamped,
    "min": minimum,
    "max": maximum,
    "*": operator.mul,
}


def rebuild(x: Expr, args: tuple[Expr, ...]) -> Expr:
    """`x` with other operands."""
    if args == x.args:
        return x
    if x.op in BUILDERS:
        return BUILDERS[x.op](*args)
    match x.op:
        case "sum":
            new = dict(zip(x.args, args, strict=True))
            products = (reduce(operator.mul, map(new.get, m), ONE) for m in coefficients(x))
            return polynomial(
                (monomial, c * factor)
                for product, factor in zip(products, coefficients(x).values(), strict=True)
                for monomial, c in coefficients(product).items()
            )
        case "convert":
            return convert(args[0], x.type)
        case "bits":
            return bits(x.value, *args)
    return node(x.op, x.type, args, x.value)


def substitution(mapping: Mapping[Expr, Expr]) -> Callable[[Expr], Expr]:
    """A function that replaces each key with its value."""
    done = dict(mapping)

    def apply(x: Expr) -> Expr:
        if x not in done:
            done[x] = rebuild(x, tuple(map(apply, x.args)))
        return done[x]

    return apply


@cache
def at(x: Expr, variable: Expr, value: int) -> Expr:
    """`x` for one value of a variable. Unrolling asks the same many times, so it is cached."""
    if variable not in x.variables:
        return x
    if x is variable:
        return constant(value)
    return rebuild(x, tuple(at(operand, variable, value) for operand in x.args))
