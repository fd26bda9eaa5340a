"""What a kernel's `op` holds. A method `call_x` here is the member function `x` in C++."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import interpolation
from .arithmetic import Number, cast, choose, real
from .declaration import SCALARS, Declaration
from .expr import FALSE, ONE, TRUE, ZERO, Expr, Type, constant, parameter
from .simplify import both, convert, is_zero, negation, within
from .source import Unreadable
from .terms import Tensor, Term, element, is_inside

CTYPES = {"real": "Real", "acc": "Real", "int64": "Index", "int32": "int", "bool": "bool"}


@dataclass
class Recording:
    """The terms so far, and the loops and conditions around the statement being read."""

    terms: list[Term] = field(default_factory=list)
    variables: tuple[Expr, ...] = ()
    guard: Expr = TRUE

    def add(self, target: Expr | None, value: Expr, position: Expr = ZERO, *guards: Expr) -> None:
        if (guard := both(self.guard, *guards)) is not FALSE:
            self.terms.append(Term(self.variables, guard, target, value, position))

    def check(self, in_range: Expr, applies: Expr = TRUE) -> None:
        for part in in_range.args if in_range.op == "and" else [in_range]:
            self.add(None, real(0), ZERO, applies, negation(part))


def number(value: Any) -> Number:
    if not isinstance(value, Number):
        raise Unreadable("something other than a number here")
    return value


def whole(value: Any) -> Expr:
    if not number(value).is_whole:
        raise Unreadable("a floating index")
    return cast(value, "Index").expr


def presence(tensor: Tensor) -> Expr:
    text = f"call.has(Role::{tensor.role}, {tensor.like})"
    return parameter(text, Type.BOOL) if tensor.optional else TRUE


@dataclass
class Array:
    """A local array, or an `int[N]` argument."""

    recording: Recording
    items: list[Number]

    def subscript(self, position: Number) -> Number:
        i = whole(position)
        self.recording.check(within(i, constant(len(self.items))))
        result = self.items[0]
        for j, item in enumerate(self.items[1:], 1):
            result = choose(is_zero(i - j), item, result)
        return result

    def call_size(self) -> Number:
        return Number(constant(len(self.items)), "int")


@dataclass
class Optional:
    truth: Expr
    value: Number | Array

    def call_value_or(self, fallback: Number) -> Number:
        return choose(self.truth, number(self.value), cast(fallback, number(self.value).ctype))


@dataclass
class Target:
    """What `+=`, `max` and `min` apply to."""

    add: Callable[[Expr, Expr], None]

    def call_max(self, term: Number, position: Number | None = None) -> None:
        self.add(cast(term, "Real").expr, whole(position) if position else ZERO)

    call_min = call_max


@dataclass
class Indexed:
    recording: Recording
    tensor: Tensor
    shape: tuple[Expr, ...]

    @property
    def truth(self) -> Expr:
        return presence(self.tensor)

    def at(self, index: Sequence[Expr]) -> Expr:
        if len(index) != len(self.shape):
            raise Unreadable("the wrong number of indices")
        return element(self.tensor, index, self.shape)

    def call_contains(self, *index: Number) -> Number:
        return Number(is_inside(self.at([*map(whole, index)])), "bool")

    def call_size(self, dim: Number) -> Number:
        if dim.expr.op != "constant":
            raise Unreadable("size() of a dimension that varies")
        return Number(self.shape[dim.expr.value], "Index")

    def call_numel(self) -> Number:
        return Number(math.prod(self.shape, start=ONE), "Index")

    def call_padded(self, *index: Number) -> Any:
        raise NotImplementedError

    def call_unchecked(self, *index: Number) -> Any:
        return self.call_padded(*index)

    def __call__(self, *index: Number) -> Any:
        self.recording.check(self.call_contains(*index).expr, self.truth)
        return self.call_padded(*index)


class Input(Indexed):
    def call_padded(self, *index: Number) -> Number:
        return Number(self.at([*map(whole, index)]), CTYPES[self.tensor.element])

    def call_sample(self, *arguments: interpolation.Argument) -> Number:
        def load(index: list[Expr]) -> Expr:
            return convert(self.at(index), Type.FLOAT)

        return Number(interpolation.sample(arguments, self.shape, load), "Real")


class Output(Indexed):
    def call_padded(self, *index: Number) -> Target:
        target = self.at([*map(whole, index)])
        return Target(lambda value, position: self.recording.add(target, value, position))

    def call_splat(self, *arguments: interpolation.Argument) -> Target:
        def add(value: Expr, position: Expr) -> None:
            for index, share in interpolation.splat(arguments, self.shape, value):
                self.recording.add(self.at(index), share, position)

        return Target(add)


def _scalar(declaration: Declaration, recording: Recording, scalar: dict[str, Any]) -> Any:
    name, length = scalar["name"], scalar["length"]
    text = f"{name}.value" if scalar["optional"] else name
    ctype, type = SCALARS[scalar["type"]]
    value: Number | Array
    if length is None:
        value = declaration.number(name, ctype, type, text)
    elif length:
        entries = ((f"{name}[{i}]", f"{text}.values[{i}]") for i in range(length))
        value = Array(recording, [declaration.number(a, ctype, type, b) for a, b in entries])
    else:
        return Unreadable(f"the list `{name}`, whose length varies")
    present = parameter(f"params.{name}.present", Type.BOOL)
    return Optional(present, value) if scalar["optional"] else value


def members(
    declaration: Declaration, recording: Recording, written: Sequence[str]
) -> dict[str, Any]:
    """`written` names the tensors that the function adds to."""
    found: dict[str, Any] = {name: Number(x, "Index") for name, x in declaration.sizes.items()}
    found["real"] = lambda x: cast(number(x), "Real")
    for scalar in declaration.answers["scalars"]:
        found[scalar["name"]] = _scalar(declaration, recording, scalar)
    for name, tensor in declaration.tensors.items():
        kind = Output if name in written else Input
        found[name] = kind(recording, tensor, declaration.shapes[tensor.like])
    return found
