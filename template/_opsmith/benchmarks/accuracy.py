"""Checks a contender's results at the timed size, in norm, against the reference in float32."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from harness.calls import results, tensors_of
from harness.rounding import distance, other_roundings

Named = dict[str, Any]


def widened(values: Named) -> Named:
    tensors = tensors_of(values).items()
    return values | {
        name: x.float() for name, x in tensors if x.is_floating_point() and x.itemsize < 4
    }


def norm(x: Tensor) -> float:
    return float(x.nan_to_num(0, 0, 0).norm())


class Standard:
    """What the reference gives for one call."""

    def __init__(self, subject: Any, arguments: Named, grads: Named, dtype: torch.dtype) -> None:
        self.subject, self.arguments, self.grads, self.dtype = subject, arguments, grads, dtype
        self.expected = self.reference(widened)

    def reference(self, convert: Callable[[Named], Named]) -> dict[str, Tensor]:
        arguments, grads = convert(self.arguments), convert(self.grads)
        found: dict[str, Tensor] = results(self.subject, self.subject.reference, arguments, grads)
        return found

    @functools.cached_property
    def own_errors(self) -> dict[str, float]:
        """Those of the reference in the call's own 16-bit dtype, if it runs in that."""
        with contextlib.suppress(RuntimeError):
            own = self.reference(lambda values: values) if self.dtype.itemsize == 2 else {}
            return {name: norm(distance(x, self.expected[name])) for name, x in own.items()}
        return {}

    def errors(self, name: str, found: Tensor) -> Iterator[float]:
        """The error, then what is left of it as each other rounding explains steps and kinks."""
        right = self.expected[name]
        error = rest = (found - right).abs().nan_to_num(0)
        yield float(error.norm())
        for other in other_roundings(self.subject, self.reference, lambda values: values):
            rest = rest.minimum((error - 2 * distance(other[name], right)).clamp(min=0))
            yield float(rest.norm())

    def fault(self, function: Callable[..., Any]) -> str | None:
        """Says which result is wrong, if one is."""
        share = max(4 * torch.finfo(self.dtype).eps, 2e-3)  # cuDNN may use TF32
        for name, found in results(self.subject, function, self.arguments, self.grads).items():
            right = self.expected[name]
            if not found.is_floating_point():
                continue
            if invented := int((found.isnan() > right.isnan()).sum()):
                return f"{name} has {invented} NaNs where the reference has none"
            for error in self.errors(name, found):
                if error <= share * norm(right) or error <= 2 * self.own_errors.get(name, 0):
                    break
            else:
                return f"{name} is off by {error / max(norm(right), 1e-30):.2g} of the reference"
        return None
