"""An op's sizes, scalars and tensors as expressions, for one entry of `specialize` or for none."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .arithmetic import Number
from .bounds import is_nonnegative
from .expr import Expr, Type, constant, parameter, walk
from .simplify import ceil_divide, floor_divide, maximum, minimum, modulo
from .terms import Tensor

SCALARS = {
    "int": ("Index", Type.INT),
    "SymInt": ("Index", Type.INT),
    "bool": ("bool", Type.BOOL),
    "float": ("Real", Type.FLOAT),
}
ARITHMETIC: dict[Any, Callable[..., Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    "min": minimum,
    "max": maximum,
}
DIVISIONS: dict[Any, Callable[..., Expr]] = {
    ast.FloorDiv: floor_divide,
    ast.Mod: modulo,
    "cdiv": ceil_divide,
}


class Declaration:
    def __init__(self, answers: Mapping[str, Any], variant: Mapping[str, int]) -> None:
        self.answers, self.variant = answers, variant
        self.divisors: list[Expr] = []  # the plan holds only where all are positive
        self.sizes: dict[str, Expr] = {}
        self.sources: dict[Expr, set[Expr]] = {}  # what each defined size follows from
        for name in answers["sizes"]:
            self.sizes[name] = self._size(name)
        self.entries = {entry["name"]: entry for entry in answers["tensors"]}
        self.shapes = [tuple(map(self._dimension, e["shape"])) for e in answers["tensors"]]
        self.tensors: dict[str, Tensor] = {}
        for number, entry in enumerate(answers["tensors"]):
            self._add_tensor(number, entry)

    def number(self, name: str, ctype: str, type: Type, text: str = "") -> Number:
        if name in self.variant:
            return Number(constant(self.variant[name], type), ctype)
        return Number(parameter(f"params.{text or name}", type), ctype)

    def entry(self, name: str) -> Number:
        """An int argument, or an entry of a list such as `stride[0]`."""
        return self.number(name, "Index", Type.INT, name.replace("[", ".values["))

    def _size(self, name: str) -> Expr:
        if name in self.variant:
            return constant(self.variant[name])
        size = parameter(f"params.{name}", is_size=True)
        if name not in self.answers["definitions"]:
            return size
        definition = self._dimension(self.answers["definitions"][name])
        if definition.op in ("size", "constant") or (
            all(x.op in ("sum", "size") for x in walk(definition)) and is_nonnegative(definition)
        ):
            return definition
        self.sources[size] = {y for x in walk(definition) for y in self.sources.get(x, {x})}
        return size

    def _dimension(self, text: str) -> Expr:
        return self._evaluate(ast.parse("batch" if text == "..." else text, mode="eval").body)

    def _evaluate(self, tree: ast.expr) -> Expr:
        key: Any
        match tree:
            case ast.Constant(int(number)):
                return constant(number)
            case ast.UnaryOp(_, operand):
                return -self._evaluate(operand)
            case ast.BinOp(a, symbol, b):
                key = type(symbol)
            case ast.Call(ast.Name(function), [a, b]):
                key = function
            case _:
                name = ast.unparse(tree)
                return self.sizes[name] if name in self.sizes else self.entry(name).expr
        left, right = self._evaluate(a), self._evaluate(b)
        if key in DIVISIONS:
            self.divisors.append(right)
        return (ARITHMETIC | DIVISIONS)[key](left, right)

    def _add_tensor(self, number: int, entry: Mapping[str, Any]) -> None:
        tensor = self.tensors[entry["name"]] = Tensor(
            entry["name"],
            number,
            entry["element"],
            entry["layout"],
            "temporary" if entry.get("is_sum") else "value",
            entry["optional"],
            entry["differentiable"],
            reduction=entry.get("reduction", "sum"),
        )
        if owner := entry.get("index_of"):
            self.tensors[owner] = replace(self.tensors[owner], positions=tensor)
