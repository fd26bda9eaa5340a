"""An op with declared shapes. csrc/opsmith/host/shaped.h has the same rules."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import torch
from torch import Tensor

from .declaration import BaseDeclaration, Pass, Results, Split, TensorSpec
from .layout import Form, fixed_order, holds

FUNCTIONS = {"min": torch.sym_min, "max": torch.sym_max, "cdiv": lambda a, b: -(-a // b)}


@functools.cache
def _compile(text: str) -> CodeType:
    return compile(text, "answers.yml", "eval")


class Sizes:
    """An op's sizes in one call. They may be symbolic."""

    def __init__(self, op: "Declaration", known: Mapping[str, Any]) -> None:
        """`known` holds the scalar arguments, and the sizes that inputs bind."""
        self._op = op
        self._values = dict(known)
        for name, text in op.steps:
            value = self.evaluate(text)
            if name is None:
                self.check(value, f"requires {text}")
            else:
                self.check(value >= 0, f"{name} = {text} should not be negative, got", value)
                self._values[name] = value

    def evaluate(self, text: str) -> Any:
        """The text has passed Opsmith's grammar: names, whole numbers and arithmetic."""
        functions = {name: f for name, f in FUNCTIONS.items() if f"{name}(" in text}
        try:
            return eval(_compile(text), {"__builtins__": {}}, {**self._values, **functions})
        except ZeroDivisionError:
            raise RuntimeError(f"{self._op.name}: {text} divides by zero") from None

    def check(self, condition: Any, *message: object) -> None:
        torch._check(condition, lambda: " ".join(map(str, (f"{self._op.name}:", *message))))

    def dims(self, spec: TensorSpec) -> list[int]:
        """A tensor's shape, without the batch dimensions."""
        sizes = [self.evaluate(text) for text in spec.dims]
        for text, size in zip(spec.dims, sizes, strict=True):
            self.check(size >= 0, f"{spec.name}: {text} should not be negative, got", size)
        return sizes


def _is_channels_last(x: Tensor, spec: TensorSpec) -> bool:
    rank = len(spec.dims) + spec.batched
    if rank not in (4, 5):
        return False
    channel = x.dim() - rank + 1
    spatial = [x.stride(d) for d in range(channel + 1, x.dim()) if holds(x.shape[d] > 1)]
    if not (spatial and holds(x.shape[channel] > 1) and holds(x.stride(channel) > 0)):
        return False
    return all(holds(stride > x.stride(channel)) for stride in spatial)


@dataclass(frozen=True, kw_only=True)
class Declaration(BaseDeclaration):
    # The input and dimension that give each of these sizes.
    bound: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    # In order: a size's name and its expression, or None and a condition.
    steps: Sequence[tuple[str | None, str]] = ()
    # What a gather's or a scatter's forward() adds to, and its finish() reads.
    sums: Sequence[TensorSpec] = ()

    def _bind(self, arguments: Mapping[str, Any]) -> Sizes:
        specs = {spec.name: spec for spec in self.inputs}
        for name, spec in specs.items():
            x = arguments[name]
            if x is not None and (
                x.dim() < len(spec.dims) or (x.dim() > len(spec.dims) and not spec.batched)
            ):
                shape = ", ".join(["..."] * spec.batched + list(spec.dims))
                raise RuntimeError(
                    f"{self.name}: {name} should have shape [{shape}], got {list(x.shape)}"
                )
        known = dict(arguments)
        for size, (name, dim) in self.bound.items():
            x = arguments[name]
            known[size] = 0 if x is None else x.shape[dim - len(specs[name].dims)]
        return Sizes(self, known)

    def _dtype(self, arguments: Mapping[str, Any], given: Sequence[TensorSpec]) -> torch.dtype:
        real = [arguments[spec.name].dtype for spec in given if spec.element == "real"]
        dtype: torch.dtype = real[0] if real else self.dtype_without_real_inputs(arguments)
        self.check_dtype(dtype)
        for spec in given:
            own, expected = arguments[spec.name].dtype, spec.dtype(dtype)
            if own != expected and not (spec.element == "acc" and own.is_floating_point):
                raise RuntimeError(f"{self.name}: {spec.name} should be {expected}, got {own}")
        return dtype

    def forms(self, arguments: Mapping[str, Any]) -> dict[str, Form]:
        sizes = self._bind(arguments)
        given = [spec for spec in self.inputs if arguments[spec.name] is not None]
        dtype = self._dtype(arguments, given)
        batches = [
            (x := arguments[s.name]).shape[: x.dim() - len(s.dims)] for s in given if s.batched
        ]
        batch = list(batches[0]) if batches else []
        follows_channels = _is_channels_last(arguments[given[0].name], given[0])

        for spec in self.sums:
            sizes.dims(spec)
        result = {}
        for spec in (*given, *self.outputs):
            layout = (
                "channels_last" if spec.layout == "automatic" and follows_channels else spec.layout
            )
            shape, order = sizes.dims(spec), fixed_order(len(spec.dims) + spec.batched, layout)
            if spec.batched:
                shape = batch + shape
                order = [dim + len(batch) - 1 for dim in order[:-1]] + list(
                    reversed(range(len(batch)))
                )
            result[spec.name] = Form(shape, order, spec.dtype(dtype))
        for spec in given:
            actual, expected = arguments[spec.name].shape, result[spec.name].shape
            sizes.check(len(actual) == len(expected), f"{spec.name} should have shape", expected)
            for dim, (got, size) in enumerate(zip(actual, expected, strict=True)):
                sizes.check(
                    got == size, f"{spec.name}: dimension {dim} should be", size, "but is", got
                )
        return result

    def call_stacked(
        self,
        step: Pass,
        run: Callable[..., Results],
        stacked: dict[str, Any],
        shared: Mapping[str, Any],
    ) -> Results | None:
        """It can if all that varies has a `...`: in a derivative, each differentiable input too."""
        fixed = {spec.name for spec in self.inputs if not spec.batched}
        derived = [spec for spec in self.inputs if spec.differentiable and step.reads]
        written = (*derived, *self.outputs, *self.sums)
        if not (fixed <= shared.keys() and all(spec.batched for spec in written)):
            return None
        return run(*(shared[name] if name in fixed else x for name, x in stacked.items()))

    def splits(
        self, step: Pass, shapes: Mapping[str, Any], arguments: Mapping[str, Any]
    ) -> Iterator[Split]:
        """Those of a leading `...`."""
        if all(spec.batched for spec in (*self.outputs, *self.sums)):
            first = next(spec for spec in self.inputs if spec.batched and spec.name in shapes)
            like = {tensor.name: tensor.like for tensor in step.reads}
            batched = [name for name in shapes if self.spec(like.get(name, name)).batched]
            for dim in range(len(shapes[first.name]) - len(first.dims)):
                yield dict.fromkeys([*batched, *(spec.name for spec in self.outputs)], dim)
