"""C++'s arithmetic on expressions: its conversions, its operators, and Opsmith's functions."""

import operator
import re
from typing import NamedTuple

from .expr import Expr, Type, constant, node
from .simplify import (
    bits,
    compare,
    convert,
    is_negative,
    maximum,
    minimum,
    negation,
    quotient,
    remainder,
    select,
)
from .source import Unreadable

# An operator converts both sides to the later of their types. Real is a kernel's own number.
RANKS = ["bool", "int", "unsigned", "Index", "float", "double", "Real"]
TYPES = dict(
    zip(RANKS, [Type.BOOL, *[Type.INT] * 3, Type.FLOAT, Type.DOUBLE, Type.FLOAT], strict=True)
)
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}

# The functions of autodiff/functions.h. The derivatives of the smooth ones are never skipped.
FLAT = "floor ceil trunc round sign".split()
SMOOTH = (
    "frac abs square reciprocal sqrt rsqrt cbrt hypot exp exp2 expm1 log log2 log10 log1p erf erfc "
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid softplus gelu logaddexp "
    "lerp fmod remainder logsigmoid silu mish gelu_tanh"
).split()
OTHERS = "copysign pow atan2 relu maximum minimum clamp leaky_relu elu".split()
ARITIES = dict.fromkeys(FLAT + SMOOTH + OTHERS, 1)
ARITIES |= dict.fromkeys("hypot logaddexp fmod remainder copysign pow atan2".split(), 2)
ARITIES |= {"maximum": 2, "minimum": 2, "leaky_relu": 2, "elu": 2, "lerp": 3, "clamp": 3}
DEFAULTS = {"leaky_relu": 0.01, "elu": 1.0}
NAMES = {*ARITIES, *"min max where detach share cdiv isnan isinf isfinite".split()}
COMPOSITE = "logsigmoid silu mish gelu_tanh leaky_relu elu".split()


class Number(NamedTuple):
    expr: Expr
    ctype: str

    @property
    def is_whole(self) -> bool:
        return self.expr.type in (Type.BOOL, Type.INT)


def real(value: float) -> Expr:
    return constant(value, Type.FLOAT)


def literal(text: str) -> Number:
    text = text.replace("'", "").lower()
    if found := re.fullmatch(r"(0x[\da-f]+|[1-9]\d*|0)(u|l{0,2})", text):
        number, suffix = int(found[1], 0), found[2]
        if 2**31 <= number < 2**32 and text.startswith("0x") and not suffix:
            suffix = "u"
        if number < (2**32 if suffix == "u" else 2**63):
            ctype = "unsigned" if suffix == "u" else "Index" if suffix or number >= 2**31 else "int"
            return Number(constant(number), ctype)
    elif found := re.fullmatch(r"((?=.*[.e])\d*\.?\d*(?:e[-+]?\d+)?)(f?)", text):
        ctype = "float" if found[2] else "double"
        return Number(constant(float(found[1]), TYPES[ctype]), ctype)
    raise Unreadable(f"the number {text}")


def cast(x: Number, ctype: str) -> Number:
    if ctype in ("auto", x.ctype):
        return x
    value = x.expr
    if ctype == "bool":
        return Number(compare("!=", value, constant(0, value.type)), ctype)
    if TYPES[ctype] is not Type.INT or x.ctype == "bool":
        return Number(convert(value, TYPES[ctype]), ctype)
    if not x.is_whole:
        return Number(node("truncate", Type.INT, (value,), ctype), ctype)
    if ctype == "unsigned":
        return Number(bits("&", value, constant(2**32 - 1)), ctype)
    if ctype == "int" and value.is_wide:
        return Number(bits("&", value + 2**31, constant(2**32 - 1)) - 2**31, ctype)
    return Number(value, ctype)


def alike(*numbers: Number, least: str = "int") -> tuple[str, list[Expr]]:
    """The usual conversions: the numbers' common type, and their values in it."""
    ctype = max(least, *(x.ctype for x in numbers), key=RANKS.index)
    return ctype, [cast(x, ctype).expr for x in numbers]


def choose(condition: Expr, a: Number, b: Number) -> Number:
    ctype, (left, right) = alike(a, b, least="bool")
    return Number(select(condition, left, right), ctype)


def _result(value: Expr, ctype: str) -> Number:
    return cast(Number(value, "Index"), ctype) if ctype == "unsigned" else Number(value, ctype)


def unary(symbol: str, x: Number) -> Number:
    if symbol == "!":
        return Number(negation(cast(x, "bool").expr), "bool")
    ctype, (value,) = alike(x)
    if symbol == "-" and value.op == "constant" and not x.is_whole:
        return Number(constant(-value.value, value.type), ctype)
    return _result(-value - 1 if symbol == "~" else -value if symbol == "-" else value, ctype)


def binary(symbol: str, a: Number, b: Number) -> Number:
    ctype, (left, right) = alike(a, b)
    if symbol in ("<", "<=", ">", ">=", "==", "!="):
        return Number(compare(symbol, left, right), "bool")
    if symbol in ARITHMETIC:
        return _result(ARITHMETIC[symbol](left, right), ctype)
    if left.type is not Type.INT:
        if symbol != "/":
            raise Unreadable(f"{symbol} on a floating number")
        return Number(node("/", left.type, (left, right)), ctype)
    if symbol in "/%":
        return Number((quotient if symbol == "/" else remainder)(left, right), ctype)
    if symbol in ("<<", ">>"):
        ctype, (left,) = alike(a)
    elif a.ctype == b.ctype == "bool":
        x, y = a.expr, b.expr
        sides = {"&": (y, x), "|": (x, y), "^": (negation(y), y)}[symbol]
        return Number(convert(select(x, *sides), Type.INT), ctype)
    return _result(bits(symbol, left, right), ctype)


def call(name: str, *operands: Expr) -> Expr:
    return node("call", operands[0].type, operands, name)


def detach(x: Expr) -> Expr:
    return node("detach", x.type, (x,)) if x.has_loads and x.type is Type.FLOAT else x


def _whole_function(name: str, arguments: list[Number]) -> Number | None:
    ctype, values = alike(*arguments)
    match name, values:
        case "abs", [x]:
            return Number(select(is_negative(x), -x, x), ctype)
        case "min" | "std::min", [a, b]:
            return Number(minimum(a, b), ctype)
        case "max" | "std::max", [a, b]:
            return Number(maximum(a, b), ctype)
        case "clamp", [x, low, high]:
            return Number(minimum(maximum(x, low), high), ctype)
    return None


def function(name: str, arguments: list[Number]) -> Number:
    if all(x.is_whole for x in arguments) and (found := _whole_function(name, arguments)):
        return found
    infinity = Number(constant(float("inf"), Type.DOUBLE), "double")
    match name, arguments:
        case "detach", [x]:
            return Number(detach(x.expr), x.ctype)
        case "where", [condition, a, b]:
            return choose(cast(condition, "bool").expr, a, b)
        case "isnan", [x]:
            return binary("!=", x, x)
        case "isinf" | "isfinite", [x]:
            return binary("==" if name == "isinf" else "<", function("abs", [x]), infinity)
        case "leaky_relu" | "elu", [x]:
            arguments = [x, Number(constant(DEFAULTS[name], Type.DOUBLE), "double")]
    name = {"max": "maximum", "min": "minimum"}.get(name, name)
    ctype, values = alike(*arguments, least="float")
    if ARITIES.get(name) != len(arguments) or (name in COMPOSITE and arguments[0].ctype != "Real"):
        raise Unreadable(f"this call of `{name}`")
    if all(x.is_whole for x in arguments):
        ctype, values = alike(*arguments, least="double")
    return Number(call(name, *values), ctype)


CONSTANTS = {
    "true": Number(constant(True, Type.BOOL), "bool"),
    "false": Number(constant(False, Type.BOOL), "bool"),
    "kPi": literal("3.14159265358979323846"),
    "kInfinity": Number(constant(float("inf"), Type.DOUBLE), "double"),
    "INFINITY": Number(real(float("inf")), "float"),
}
