"""One dispatcher op: an op's forward or one of its derivatives, with its fake kernel."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .caching import join_cache_key
from .declaration import BaseDeclaration, Pass, Results
from .layout import device_of
from .schema import Schema


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def unwrap_lone(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


class Kernel:
    """Arguments here are always flat: see `Schema`."""

    def __init__(self, op: BaseDeclaration, step: Pass) -> None:
        self.op = op
        self.step = step
        self.name = step.name
        self.schema = Schema(step)
        self.names = self.schema.names
        self.overload = self.schema.overload
        self._dispatch = self.overload._op  # two Python frames fewer, on the hot path
        self._knows_dtensor = False
        self.on_next_call: Callable[[], None] | None = None

    def call(self, arguments: Sequence[Any]) -> Any:
        if self.schema.is_flat:
            return self.overload(*arguments)
        args, kwargs = self.schema.split(arguments)
        return self.overload(*args, **kwargs)

    def __call__(self, *arguments: Any) -> Results:
        return as_tuple(self.call(arguments))

    def visible(self, outputs: Sequence[Any]) -> Any:
        """Of a forward's outputs, those that are not hidden."""
        return unwrap_lone([y for i, y in enumerate(outputs) if not self.op.outputs[i].hidden])

    def below_autograd(self, arguments: Sequence[Any]) -> Any:
        if self.on_next_call:
            self.on_next_call()
        if not self._knows_dtensor and "torch.distributed.tensor" in sys.modules:
            from . import sharding

            sharding.register(self.op, self.schema)
            self._knows_dtensor = True
        with torch._C._AutoDispatchBelowAutograd():
            return self._dispatch(*arguments) if self.schema.is_flat else self.call(arguments)

    def _check(self, named: dict[str, Any], device: torch.device) -> None:
        """What the binding checks, beyond shapes and dtypes."""
        for scalar in self.op.scalars:
            values = named[scalar.name]
            if scalar.length and values is not None and len(values) != scalar.length:
                expected = f"{scalar.name} should have {scalar.length} values"
                raise RuntimeError(f"{self.op.name}: {expected}, got {values}")
        for name, x in named.items():
            if isinstance(x, Tensor) and x.device != device and not self.op.may_move(x):
                raise RuntimeError(f"{self.op.name}: {name} should be on {device}, got {x.device}")

    def fake(self, *args: Any, **kwargs: Any) -> Any:
        join_cache_key()
        arguments = self.schema.flatten(args, kwargs)
        named = dict(zip(self.names, arguments, strict=True))
        device = device_of(arguments)
        self._check(named, device)
        forms = self.op.forms(named)
        if not self.step.needs:
            return unwrap_lone([forms[result.like].new(device) for result in self.step.writes])
        gradients: list[Tensor | None] = []
        for result, flag in zip(self.step.writes, self.step.needs, strict=True):
            if named[flag] and (x := named[result.like]) is not None:
                form = forms[result.like]
                dtype = x.dtype if x.is_floating_point() else form.dtype
                gradients.append(form._replace(dtype=dtype).new(x.device))
            else:
                gradients.append(None)
        return unwrap_lone(gradients)

    def python_kernel(self, body: Callable[..., Any]) -> Callable[..., Any]:
        """Adapts a function of flat arguments to the way that the dispatcher calls it."""
        flatten = self.schema.flatten
        return lambda *args, **kwargs: body(*flatten(args, kwargs))
