"""An op whose derivatives the C++ compiler derives, and the derivatives of those.

With J the Jacobian at x, `backward` computes Jᵀg and `tangent` computes Jt. Each is the other's
transpose in its linear argument. By the symmetry of second derivatives, `backward_tangent` gives
the gradient of either with respect to x. A rule only calls these ops and never adds their results:
plain torch ops inside `jvp` would hide from an outer forward mode.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .declaration import Results
from .kernel import unwrap_lone
from .layout import holds
from .operator import BaseOp, FirstOrder, any_given


def _are_alike(a: Tensor, b: Tensor) -> bool:
    is_same_kind = (a.dtype, a.device, a.dim()) == (b.dtype, b.device, b.dim())
    return is_same_kind and all(holds(m == n) for m, n in zip(a.shape, b.shape, strict=True))


class Op(BaseOp):
    @functools.cached_property
    def saved(self) -> list[int]:
        """The positions of the outputs that spare `backward` some work. They have no gradient."""
        return [i for i, spec in enumerate(self.declaration.outputs) if spec.saved]

    def register_derivatives(self) -> None:
        self.twins = self.declaration.twins()  # not lazily: compiled autograd traces `backward`
        third = NoDerivative(f"{self.declaration.name} has no third derivative")
        self.add_kernel("backward", BackwardRule(self, len(self.saved) + len(self.y)))
        self.add_kernel("tangent", TangentRule(self, len(self.x)))
        self.add_kernel("backward_tangent", third)
        self.add_kernel("tangent_tangent", third)

    def backward(
        self, arguments: Sequence[Any], saved: Results, grads: Sequence[Any], needs: Sequence[bool]
    ) -> Results:
        kernel = self.kernels["backward"]
        # Equal gradients may still have different derivatives, as a `detach` makes them.
        if not self.twins or torch.is_grad_enabled() or forward_ad._current_level >= 0:
            return kernel(*arguments, *saved, *grads, *needs)
        # As in PyTorch's own `x + residual`, one tensor serves as both gradients.
        inputs, sources = self.of_inputs(arguments), [*range(len(needs))]
        for a, b in self.twins:
            if needs[a] and needs[b] and _are_alike(inputs[a], inputs[b]):
                sources[b] = sources[a]
        written = (need and sources[i] == i for i, need in enumerate(needs))
        results = kernel(*arguments, *saved, *grads, *written)
        return tuple(results[i] for i in sources)

    def jvp(self, arguments: Sequence[Any], saved: Results, tangents: Sequence[Any]) -> Results:
        return self.kernels["tangent"](*arguments, *tangents)


class FirstDerivativeRule(FirstOrder[Op]):
    """What the rules of `backward` and `tangent` share."""

    def hessian_product(
        self, ctx: Any, arguments: Sequence[Any], grads: Results, dots: Results
    ) -> Results:
        """The gradient of gᵀJt with respect to each of the op's arguments."""
        needs = self.op.of_inputs(ctx.needs_input_grad)
        if not (any(needs) and any_given(grads) and any_given(dots)):
            return (None,) * self.op.arity
        nothing = (None,) * len(grads)
        kernel = self.op.kernels["backward_tangent"]
        return self.op.for_arguments(kernel(*arguments, *grads, *dots, *nothing, *needs))


class BackwardRule(FirstDerivativeRule):
    """Its seeds start with the saved outputs."""

    def backward(self, ctx: Any, *dots: Tensor | None) -> Results:
        arguments, seeds, needs = self.restore(ctx)
        saved = len(self.op.saved)
        grads, wanted = seeds[saved:], self.split(ctx.needs_input_grad)[1][saved:]
        by_grads: Results = (None,) * len(grads)
        if any(wanted) and any_given(dots):
            tangents = self.op.kernels["tangent"](*arguments, *dots)
            by_grads = tuple(t if want else None for t, want in zip(tangents, wanted, strict=True))
        return (
            *self.hessian_product(ctx, arguments, tuple(grads), dots),
            *[None] * saved,
            *by_grads,
            *[None] * len(needs),
        )

    def jvp(self, ctx: Any, *tangents: Tensor | None) -> Any:
        arguments, seeds, needs = self.restore(ctx)
        dots, dot_seeds, _ = self.split(tangents)
        saved = len(self.op.saved)
        dots, grads, dot_grads = self.op.of_inputs(dots), seeds[saved:], dot_seeds[saved:]
        if not any_given(dots):
            return unwrap_lone(self.op.backward(arguments, (*seeds[:saved],), dot_grads, needs))
        kernel = self.op.kernels["backward_tangent"]
        return unwrap_lone(kernel(*arguments, *grads, *dots, *dot_grads, *needs))


class TangentRule(FirstDerivativeRule):
    def backward(self, ctx: Any, *grads: Tensor | None) -> Results:
        arguments, tangents, _ = self.restore(ctx)
        wanted = self.split(ctx.needs_input_grad)[1]
        by_tangents: Results = (None,) * self.seeds
        if any(wanted) and any_given(grads):
            outputs = self.op.forward(*arguments) if self.op.saved else ()
            saved = tuple(outputs[i] for i in self.op.saved)
            by_tangents = self.op.backward(arguments, saved, grads, wanted)
        return *self.hessian_product(ctx, arguments, grads, tuple(tangents)), *by_tangents

    def jvp(self, ctx: Any, *outer: Tensor | None) -> Any:
        arguments, tangents, _ = self.restore(ctx)
        dots, dot_tangents, _ = self.split(outer)
        dots = self.op.of_inputs(dots)
        if not any_given(dots):
            return unwrap_lone(self.op.kernels["tangent"](*arguments, *dot_tangents))
        kernel = self.op.kernels["tangent_tangent"]
        return unwrap_lone(kernel(*arguments, *tangents, *dots, *dot_tangents))


@dataclass
class NoDerivative:
    """Raises where the derivative would otherwise be a silent zero."""

    message: str

    def save(self, ctx: Any, arguments: Any, outputs: Any) -> None:
        pass

    def backward(self, ctx: Any, *grads: Any) -> NoReturn:
        raise NotImplementedError(self.message)

    jvp = backward
