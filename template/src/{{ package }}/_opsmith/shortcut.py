"""The way from the public function, the Module and `Function.apply` to the kernel.

In plain eager mode the dispatcher would only call back into Python for the op's autograd kernel,
which costs as much as a small launch. So that case goes there directly, or past it if there is
nothing to record. Whatever might observe or change a call takes the dispatcher.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import _any_requires_grad, _are_functorch_transforms_active, _has_torch_function
from torch._C._functorch import unwrap_if_dead
from torch.autograd import forward_ad
from torch.jit._trace import TracerWarning

from .kernel import Kernel
from .scalars import Scalar, take_scalars
from .schema import Schema
from .tracing import has_traced, trace


def shortcut(
    forward: Kernel,
    schema: Schema,
    scalars: Sequence[Scalar],
    autograd_kernel: Callable[..., Any],
    casts: bool,
) -> Callable[..., Any]:
    """Returns a function of the flat arguments of `schema`, which is the public op's.

    `casts` says that the op has an autocast rule.
    """
    op, public, below_autograd = forward.op, schema.overload, forward.below_autograd
    hides_outputs = public is not forward.overload
    further = [a.default_value for a in forward.overload._schema.arguments[len(schema.names) :]]

    def dispatch(arguments: Sequence[Any]) -> Any:
        if not schema.keywords:
            return public(*arguments)
        args, kwargs = schema.split(arguments)
        return public(*args, **kwargs)

    def call(*given: Any) -> Any:
        if torch.compiler.is_compiling():
            return dispatch(take_scalars(scalars, given))
        if torch._C._is_tracing():
            with warnings.catch_warnings():  # that a tensor is read as a number, only to check it
                warnings.simplefilter("ignore", TracerWarning)
                numbers = take_scalars(scalars, given)
            return (
                trace(op, schema, scalars, given)
                if has_traced(scalars, given)
                else dispatch(numbers)
            )
        arguments = take_scalars(scalars, given) if scalars else given
        if (
            _has_torch_function(arguments)
            or _are_functorch_transforms_active()
            or (casts and torch._C._is_any_autocast_enabled())
        ):
            return dispatch(arguments)
        live = [unwrap_if_dead(x) if isinstance(x, torch.Tensor) else x for x in arguments]
        live += further
        if forward_ad._current_level >= 0 or (
            torch.is_grad_enabled() and _any_requires_grad(*live)
        ):
            outputs = autograd_kernel(*live)
        else:
            outputs = below_autograd(live)
        return forward.visible(outputs) if hides_outputs else outputs

    return call
