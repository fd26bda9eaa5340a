"""One dispatcher op: an op's forward or one of its derivatives, with its fake kernel."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .declaration import BaseDeclaration, TensorSpec
from .layout import device_of
from .library import NAMESPACE

Results = tuple[Tensor | None, ...]


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def unwrap_lone(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


class Kernel:
    """Arguments here are always complete and positional, in the schema's order.

    `writes` are the declared tensors that the results are like. If they are inputs, the results
    are gradients, and the last arguments say which of them are needed.
    """

    def __init__(self, op: BaseDeclaration, name: str, writes: Sequence[TensorSpec]) -> None:
        self.op = op
        self.name = name
        self.writes = writes
        self._knows_dtensor = False
        self.overload = getattr(NAMESPACE, name).default
        self._dispatch = self.overload._op  # two Python frames fewer, on the hot path
        self.writes_gradients = writes[0] in op.inputs
        schema = self.overload._schema.arguments
        self.names: list[str] = [argument.name for argument in schema]
        self._lengths = {a.name: a.N for a in schema if a.N}
        self._keywords = {a.name: a.default_value for a in schema if a.kwarg_only}
        self._defaults = tuple(a.default_value for a in schema if not a.kwarg_only)
        self.positional = len(self._defaults)

    def like(self, name: str) -> TensorSpec:
        """The declared tensor that an argument is, or is a derivative of."""
        specs = [
            s for s in (*self.op.inputs, *self.op.outputs) if f"_{name}".endswith(f"_{s.name}")
        ]
        return max(specs, key=lambda spec: len(spec.name))

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Restores the defaults that the dispatcher drops before it calls a Python kernel."""
        args += self._defaults[len(args) :]
        return args + tuple({**self._keywords, **kwargs}.values()) if self._keywords else args

    def call(self, arguments: Sequence[Any]) -> Any:
        if not self._keywords:
            return self.overload(*arguments)
        keywords = zip(self._keywords, arguments[self.positional :], strict=True)
        return self.overload(*arguments[: self.positional], **dict(keywords))

    def __call__(self, *arguments: Any) -> Results:
        return as_tuple(self.call(arguments))

    def below_autograd(self, arguments: Sequence[Any]) -> Any:
        if not self._knows_dtensor and "torch.distributed.tensor" in sys.modules:
            from . import sharding

            sharding.register(self)
            self._knows_dtensor = True
        with torch._C._AutoDispatchBelowAutograd():
            return self.call(arguments) if self._keywords else self._dispatch(*arguments)

    def fake(self, *args: Any, **kwargs: Any) -> Any:
        arguments = self.bind(args, kwargs)
        named = dict(zip(self.names, arguments, strict=True))
        for name, length in self._lengths.items():
            if (values := named[name]) is not None and len(values) != length:
                raise RuntimeError(
                    f"{self.op.name}: {name} should have {length} values, got {values}"
                )
        forms = self.op.forms(named)
        if not self.writes_gradients:
            device = device_of(arguments)
            return unwrap_lone([forms[spec.name].new(device) for spec in self.writes])
        gradients: list[Tensor | None] = []
        for spec, needed in zip(self.writes, arguments[-len(self.writes) :], strict=True):
            if needed and (x := named[spec.name]) is not None:
                form = forms[spec.name]
                dtype = x.dtype if x.is_floating_point() else form.dtype
                gradients.append(form._replace(dtype=dtype).new(x.device))
            else:
                gradients.append(None)
        return unwrap_lone(gradients)

    def python_kernel(self, body: Callable[..., Any]) -> Callable[..., Any]:
        """Adapts a function of all the arguments to the way that the dispatcher calls it."""
        bind = self.bind
        return lambda *args, **kwargs: body(*bind(args, kwargs))
