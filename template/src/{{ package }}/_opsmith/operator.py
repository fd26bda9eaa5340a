"""An op with all its derivatives, as its rendered module uses it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor

from .autocast import Autocast
from .declaration import BaseDeclaration, Pass, Results
from .kernel import Kernel, unwrap_lone
from .library import LIBRARY
from .registration import Rule, bare_apply, function_of, register
from .scalars import Scalar, take_scalars
from .schema import Schema
from .shortcut import shortcut


def any_given(values: Sequence[Any]) -> bool:
    return any(value is not None for value in values)


class OpFunction(torch.autograd.Function):
    op: ClassVar["BaseOp"]

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """The same as the op's function. A subclass runs its own methods instead."""
        if "op" in vars(cls):
            return cls.op.call(*cls.op.bind(args, kwargs))
        return super().apply(*args, **kwargs)  # type: ignore[no-untyped-call, unused-ignore]


class BaseOp(ABC):
    def __init__(self, declaration: BaseDeclaration) -> None:
        self.declaration = op = declaration
        self.forward = Kernel(op, op.passes["forward"])
        self.public = Schema(Pass(name=op.name, writes=()))
        names = self.forward.names
        self.arity = len(names)
        self.scalars = [Scalar(op.name, spec, names.index(spec.name)) for spec in op.scalars]
        # The differentiable inputs and outputs, and their positions.
        self.x = [spec for spec in op.inputs if spec.differentiable]
        self.y = [spec for spec in op.outputs if spec.differentiable]
        self._x_at = [self.forward.names.index(spec.name) for spec in self.x]
        self._y_at = [op.outputs.index(spec) for spec in self.y]
        self.kernels: dict[str, Kernel] = {}

    @abstractmethod
    def register_derivatives(self) -> None:
        """Calls add_kernel for each derivative that is a dispatcher op."""

    @abstractmethod
    def backward(
        self, arguments: Sequence[Any], saved: Results, grads: Sequence[Any], needs: Sequence[bool]
    ) -> Results:
        """From the gradients of `y`, those of `x`."""

    @abstractmethod
    def jvp(self, arguments: Sequence[Any], saved: Results, tangents: Sequence[Any]) -> Results:
        """From the tangents of `x`, those of `y`."""

    def register(self, function: Any) -> Callable[..., Any]:
        """Returns what the public function should call."""
        function.op, self.function = self, function
        autocast = Autocast(self.forward)
        autocast.register()
        register(self.forward, function, function, autocast.cast)
        if self.forward.name != self.declaration.name:
            self._register_public_op()
        if self.x:
            self.register_derivatives()
        kernel = bare_apply(function)
        self.call = shortcut(self.forward, self.public, self.scalars, kernel, autocast.has_effect)
        return self.call

    def take(self, *arguments: Any) -> Sequence[Any]:
        """With plain scalars. A subclass of the Function gets here with none checked yet."""
        return take_scalars(self.scalars, arguments)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        """Flat arguments, with the defaults of those that are left out."""
        arguments = self.public.overload._schema.arguments
        if len(args) == len(arguments) and not kwargs:
            return args
        rest = arguments[len(args) :]
        named = {a.name: a.default_value for a in rest if a.has_default_value()} | dict(kwargs)
        if len(args) > len(arguments) or named.keys() != {a.name for a in rest}:
            names = ", ".join(self.public.names)
            raise TypeError(f"{self.declaration.name}: apply() takes the arguments {names}")
        return (*args, *(named[a.name] for a in rest))

    def _register_public_op(self) -> None:
        """It calls the forward op and drops the hidden outputs, under torch.func too."""

        def visible(*args: Any, **kwargs: Any) -> Any:
            return self.forward.visible(self.forward.overload(*args, **kwargs))

        for key in ("CompositeImplicitAutograd", "FuncTorchDynamicLayerFrontMode"):
            LIBRARY.impl(self.declaration.name, visible, key)

    def add_kernel(self, kind: str, rule: Rule) -> None:
        kernel = Kernel(self.declaration, self.declaration.passes[kind])
        self.kernels[kind] = kernel
        register(kernel, rule, function_of(kernel, rule))

    def of_inputs(self, per_argument: Sequence[Any]) -> list[Any]:
        """From one value for each argument, those of the differentiable inputs."""
        return [per_argument[i] for i in self._x_at]

    def for_arguments(self, per_input: Sequence[Tensor | None]) -> Results:
        """The reverse of `of_inputs`, with None for every other argument."""
        return _spread(per_input, self._x_at, self.arity)

    def gradients(
        self, arguments: Sequence[Any], grads: Results, needs: Sequence[bool], saved: Results = ()
    ) -> Results:
        """One gradient for each differentiable input: None where it is not needed."""
        given, needed = [grads[i] for i in self._y_at], self.of_inputs(needs)
        if not (any_given(given) and any(needed)):
            return (None,) * len(self.x)
        return self.backward(arguments, saved, given, needed)

    def tangents(self, arguments: Sequence[Any], tangents: Results, saved: Results = ()) -> Any:
        """One tangent for each output, from one for each argument."""
        results = self.jvp(arguments, saved, self.of_inputs(tangents))
        return unwrap_lone(_spread(results, self._y_at, len(self.declaration.outputs)))


AnyOp = TypeVar("AnyOp", bound=BaseOp)


@dataclass
class FirstOrder(Generic[AnyOp]):
    """A derivative's arguments are the op's own, then `seeds` gradients or tangents."""

    op: AnyOp
    seeds: int

    def save(self, ctx: Any, arguments: Any, outputs: Any) -> None:
        tensors = [x if isinstance(x, Tensor) else None for x in arguments]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.others = [None if isinstance(x, Tensor) else x for x in arguments]
        ctx.set_materialize_grads(False)

    def split(self, values: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
        own, seeds = self.op.arity, self.op.arity + self.seeds
        return values[:own], values[own:seeds], values[seeds:]

    def restore(self, ctx: Any) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        return self.split([other if tensor is None else tensor for tensor, other in pairs])


def _spread(values: Sequence[Tensor | None], positions: Sequence[int], length: int) -> Results:
    placed = dict(zip(positions, values, strict=True))
    return tuple(placed.get(i) for i in range(length))
