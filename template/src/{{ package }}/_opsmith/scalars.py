"""Takes and refuses scalar arguments as built-in ops do.

The dispatcher is laxer. It would take a Parameter for a float, which then never trains.
"""

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .declaration import ScalarSpec


def _to_float(value: Any) -> Any:
    if isinstance(value, Tensor):
        tracked = value.requires_grad or forward_ad.unpack_dual(value).tangent is not None
        return None if tracked or value.dim() > 0 or value.is_complex() else float(value)
    if isinstance(value, torch.SymFloat | torch.SymInt):
        return value
    is_number = isinstance(value, numbers.Real) or type(value).__name__ in ("bool", "bool_")
    return float(value) if is_number else None


def _to_int(value: Any) -> Any:
    if isinstance(value, Tensor):
        whole = not (value.is_floating_point() or value.is_complex() or value.dtype == torch.bool)
        return value.item() if whole and value.numel() == 1 else None
    if isinstance(value, torch.SymInt):
        return value
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    return operator.index(value) if is_whole else None


def _to_bool(value: Any) -> Any:
    return value if isinstance(value, torch.SymBool) else None


# For each type of a signature: the Python type that needs no conversion, and a function that
# converts any other, or gives None.
CONVERTERS: dict[str, tuple[type, Callable[[Any], Any]]] = {
    "float": (float, _to_float),
    "int": (int, _to_int),
    "SymInt": (int, _to_int),
    "bool": (bool, _to_bool),
}


class Scalar:
    def __init__(self, op_name: str, spec: ScalarSpec, position: int) -> None:
        self._op_name = op_name
        self.spec = spec
        self.position = position
        self._plain, self._convert = CONVERTERS[spec.type]
        # A value of exactly this type can be passed on as it is.
        self.ready = self._plain if spec.length is None else None

    def take(self, value: Any) -> Any:
        """A plain value, which a later change to a tensor or a list does not reach."""
        if value is None and self.spec.optional:
            return None
        if self.spec.length is None or isinstance(value, torch.fx.Proxy):
            return self._one(value)
        if isinstance(value, list | tuple):
            return [self._one(item) for item in value]
        if not self.spec.length:
            raise self._refusal(value)
        return [self._one(value)] * self.spec.length

    def _one(self, value: Any) -> Any:
        if type(value) is self._plain:
            return value
        if isinstance(value, torch.fx.Proxy):  # a value that torch.fx does not know yet
            return value
        if (converted := self._convert(value)) is None:
            raise self._refusal(value)
        return converted

    def _refusal(self, value: Any) -> TypeError:
        kind = self._plain.__name__
        wanted = kind if self.spec.length is None else f"a tuple of {kind}s"
        message = f"argument '{self.spec.name}' must be {wanted}, not {type(value).__name__}"
        if isinstance(value, Tensor) and value.requires_grad:
            message += ". A scalar gets no gradient: to train it, declare it as a Tensor"
        return TypeError(f"{self._op_name}(): {message}")


def take_scalars(scalars: Sequence[Scalar], arguments: Sequence[Any]) -> Sequence[Any]:
    taken = list(arguments)
    for scalar in scalars:
        if type(taken[scalar.position]) is not scalar.ready:
            taken[scalar.position] = scalar.take(taken[scalar.position])
    return taken
