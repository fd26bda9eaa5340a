"""The arguments of one dispatcher op, as one flat sequence and as the dispatcher takes them."""

from collections.abc import Sequence
from typing import Any

import torch

from .declaration import Pass
from .library import NAMESPACE


def find_overload(name: str) -> Any:
    overload = getattr(NAMESPACE, name).default
    # The stable ABI of torch 2.10 cannot give an op tags. The generated tests run opcheck.
    if torch.Tag.pt2_compliant_tag not in overload.tags:
        overload.tags.append(torch.Tag.pt2_compliant_tag)
    return overload


class Schema:
    """Flat arguments are complete, positional and unpacked, in the order of `names`."""

    def __init__(self, step: Pass) -> None:
        self.step = step
        self.overload = find_overload(step.name)
        arguments = self.overload._schema.arguments
        self._own = len(arguments)
        self.names: list[str] = [argument.name for argument in arguments]
        if step.packed:
            self._own -= 1 + bool(step.needs)
            self.names[self._own :] = [*(tensor.name for tensor in step.reads), *step.needs]
        self.keywords = {a.name: a.default_value for a in arguments if a.kwarg_only}
        self._defaults = tuple(a.default_value for a in arguments if not a.kwarg_only)
        self.is_flat = not (self.keywords or step.packed)

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Also restores the defaults that the dispatcher drops before it calls a Python kernel."""
        args += self._defaults[len(args) :]
        if self.step.packed:
            needs = [bool(args[-1] >> i & 1) for i in range(len(self.step.needs))]
            return (*args[: self._own], *args[self._own], *needs)
        return args + tuple({**self.keywords, **kwargs}.values()) if self.keywords else args

    def split(self, flat: Sequence[Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        """The reverse of `flatten`."""
        if self.step.packed:
            end = self._own + len(self.step.reads)
            bits = [sum(1 << i for i, need in enumerate(flat[end:]) if need)] if flat[end:] else []
            return (*flat[: self._own], list(flat[self._own : end]), *bits), {}
        end = len(self._defaults)
        return flat[:end], dict(zip(self.keywords, flat[end:], strict=True))
