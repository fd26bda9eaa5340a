"""Makes an autograd.Function the derivative rule of a dispatcher op, in every mode.

`torch.library.register_autograd` would give silent zeros under `torch.func.jvp`, and would drop
forward-mode tangents. So the Function is itself the op's Autograd kernel. A twin with
`setup_context`, which torch.func demands but which doubles the cost of a call, serves there alone.
"""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch._C._functorch import TransformType, get_interpreter_stack
from torch._functorch.pyfunctorch import (
    FunctionalizeInterpreter,
    retrieve_current_functorch_interpreter,
)
from torch._subclasses.functional_tensor import FunctorchFunctionalizeAPI

from .batching import vmap
from .kernel import Kernel
from .library import BUILT_WITH_CUDA, LIBRARY


class Rule(Protocol):
    def save(self, ctx: Any, arguments: Any, outputs: Any, /) -> None: ...
    def backward(self, ctx: Any, /, *grads: Any) -> Any: ...
    def jvp(self, ctx: Any, /, *tangents: Any) -> Any: ...


def _function(kernel: Kernel, rule: Rule, **methods: Callable[..., Any]) -> Any:
    methods.update(backward=rule.backward, jvp=rule.jvp)
    body = {name: staticmethod(method) for name, method in methods.items()}
    return type(kernel.name.title().replace("_", ""), (torch.autograd.Function,), body)


def function_of(kernel: Kernel, rule: Rule) -> Any:
    """The autograd.Function of a derivative, which has no rendered one."""

    def forward(ctx: Any, *arguments: Any) -> Any:
        outputs = kernel.below_autograd(arguments)
        rule.save(ctx, arguments, outputs)
        return outputs

    return _function(kernel, rule, forward=forward)


def bare_apply(function: Any) -> Any:
    """Function.apply without its preparations for torch.func, which never gets this far."""
    return super(torch.autograd.Function, function).apply


def register(
    kernel: Kernel, rule: Rule, function: Any, cast: Callable[..., Any] = lambda *args: args
) -> None:
    """`cast` applies autocast, which under torch.func must precede the saving of the inputs."""
    twin = _function(
        kernel,
        rule,
        forward=lambda *arguments: kernel.below_autograd(arguments),
        setup_context=rule.save,
        vmap=functools.partial(vmap, kernel),
    )

    def under_transform(*arguments: Any) -> Any:
        interpreter = retrieve_current_functorch_interpreter()
        if not isinstance(interpreter, FunctionalizeInterpreter):
            if any(level.key() == TransformType.Functionalize for level in get_interpreter_stack()):
                raise NotImplementedError(
                    f"{kernel.op.name}: use functionalize inside other transforms"
                )
            return twin.apply(*cast(*arguments))
        # Functions have no rule for functionalize, and an op that mutates nothing needs none.
        level = FunctorchFunctionalizeAPI(interpreter)
        unwrapped = level.unwrap_tensors(arguments)
        with level.redispatch_to_next():
            outputs = kernel.call(tuple(unwrapped))
        return level.wrap_tensors(outputs)

    LIBRARY.impl(kernel.name, kernel.python_kernel(bare_apply(function)), "Autograd")
    LIBRARY.impl(
        kernel.name, kernel.python_kernel(under_transform), "FuncTorchDynamicLayerFrontMode"
    )
    torch.library.register_fake(kernel.overload, kernel.fake, lib=LIBRARY)

    def no_cuda(*args: Any, **kwargs: Any) -> None:
        raise RuntimeError(
            f"{kernel.op.name}: {kernel.op.namespace} was built without CUDA. "
            "Put nvcc on PATH or set CUDA_HOME, and build it again."
        )

    if not BUILT_WITH_CUDA:
        LIBRARY.impl(kernel.name, no_cuda, "CUDA")
