"""A call under torch.jit.trace, where a size such as `x.shape[0]` is a tensor.

The tracer would record its present value for a custom op. It does record a call of a TorchScript
function as it is, so one is written that turns the tensor into a number each time that it runs.
"""

import functools
import linecache
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.jit._script import script  # torch 2.16 has no public name for it

from .declaration import BaseDeclaration
from .scalars import CONVERTERS, Scalar
from .schema import Schema


@functools.cache
def _script(source: str) -> Any:
    """TorchScript reads a function's source as a traceback does, through linecache."""
    name = f"<{__name__} {_script.cache_info().currsize}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    scope: dict[str, Any] = {"torch": torch, "__name__": __name__}
    exec(compile(source, name, "exec"), scope)
    return script(scope["call"])


def has_traced(scalars: Sequence[Scalar], arguments: Sequence[Any]) -> bool:
    values = (arguments[scalar.position] for scalar in scalars)
    lists = (value if isinstance(value, list | tuple) else [value] for value in values)
    return any(isinstance(item, Tensor) for items in lists for item in items)


def trace(
    op: BaseDeclaration, schema: Schema, scalars: Sequence[Scalar], arguments: Sequence[Any]
) -> Any:
    tensors: list[Tensor] = []

    def spell(value: Any, cast: str = "") -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(spell(item, cast) for item in value)}]"
        if isinstance(value, Tensor):
            tensors.append(value)
            # float() of an integer tensor would stay an int.
            return f"{cast}(t{len(tensors) - 1}{'.double()' if cast == 'float' else ''})"
        if value is None:
            return "None"
        return f"float('{float(value)}')" if cast == "float" else str(value)

    casts = {scalar.position: CONVERTERS[scalar.spec.type][0].__name__ for scalar in scalars}
    values = list(arguments)
    for scalar in scalars:
        value = values[scalar.position]
        if scalar.spec.length and value is not None and not isinstance(value, list | tuple):
            values[scalar.position] = [value] * scalar.spec.length
    args, kwargs = schema.split([spell(value, casts.get(i, "")) for i, value in enumerate(values)])
    spelled = ", ".join([*args, *(f"{name}={text}" for name, text in kwargs.items())])
    parameters = ", ".join(f"t{i}" for i in range(len(tensors)))
    source = f"def call({parameters}):\n  return torch.ops.{op.namespace}.{op.name}({spelled})\n"
    return _script(source)(*tensors)
