"""The public function's way to the kernel.

In plain eager mode the dispatcher would only call back into Python for the op's autograd kernel,
which costs as much as a small launch. So that case goes there directly, or past it if there is
nothing to record. Whatever might observe or change a call takes the dispatcher.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._C import _any_requires_grad, _are_functorch_transforms_active, _has_torch_function
from torch._C._functorch import unwrap_if_dead
from torch.autograd import forward_ad

from .kernel import Kernel


def shortcut(
    forward: Kernel, autograd_kernel: Callable[..., Any], casts: bool
) -> Callable[..., Any]:
    """`casts` says that the op has an autocast rule."""
    overload, below_autograd = forward.overload, forward.below_autograd

    def call(*arguments: Any) -> Any:
        if (
            torch.compiler.is_compiling()
            or _has_torch_function(arguments)
            or _are_functorch_transforms_active()
            or torch._C._is_tracing()
            or (casts and torch._C._is_any_autocast_enabled())
        ):
            return overload(*arguments)
        live = [unwrap_if_dead(x) if isinstance(x, torch.Tensor) else x for x in arguments]
        if forward_ad._current_level >= 0 or (
            torch.is_grad_enabled() and _any_requires_grad(*live)
        ):
            return autograd_kernel(*live)
        return below_autograd(live)

    return call
