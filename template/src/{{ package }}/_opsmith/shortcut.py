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
from .schema import find_overload
from .tracing import has_traced, trace


def shortcut(
    forward: Kernel, scalars: Sequence[Scalar], autograd_kernel: Callable[..., Any], casts: bool
) -> Callable[..., Any]:
    """Returns a function of flat arguments. `casts` says that the op has an autocast rule."""
    op, schema, below_autograd = forward.op, forward.schema, forward.below_autograd
    public = find_overload(op.name)
    hides_outputs = public is not forward.overload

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
            hides_outputs
            or _has_torch_function(arguments)
            or _are_functorch_transforms_active()
            or (casts and torch._C._is_any_autocast_enabled())
        ):
            return dispatch(arguments)
        live = [unwrap_if_dead(x) if isinstance(x, torch.Tensor) else x for x in arguments]
        if forward_ad._current_level >= 0 or (
            torch.is_grad_enabled() and _any_requires_grad(*live)
        ):
            return autograd_kernel(*live)
        return below_autograd(live)

    return call
