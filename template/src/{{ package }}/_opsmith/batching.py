"""The vmap rule of an op and of each of its derivatives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .declaration import Results
from .kernel import Kernel, unwrap_lone


def _one_by_one(kernel: Kernel, stacked: dict[str, Any], count: int) -> Results:
    def example(i: int) -> Results:
        def pick(x: Tensor) -> Tensor:
            # An empty batch runs on zeros, to learn the shapes of its results.
            return x[i] if count else x.new_zeros(x.shape[1:])

        return kernel(*(pick(x) if isinstance(x, Tensor) else x for x in stacked.values()))

    columns: Any = zip(*map(example, range(max(count, 1))), strict=True)
    return tuple(None if parts[0] is None else torch.stack(parts)[:count] for parts in columns)


def vmap(kernel: Kernel, info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
    count = info.batch_size
    named = dict(zip(kernel.names, arguments, strict=True))
    varies = {n for n, dim in zip(named, dims, strict=True) if isinstance(dim, int)}
    stacked = dict(named)
    for (name, x), dim in zip(named.items(), dims, strict=True):
        if isinstance(x, Tensor):
            stacked[name] = x.movedim(dim, 0) if name in varies else x.expand(count, *x.shape)

    shared = {name: x for name, x in named.items() if name not in varies}
    results = kernel.op.call_stacked(kernel.step, kernel, stacked, shared)
    results = results or _one_by_one(kernel, stacked, count)
    return unwrap_lone(results), unwrap_lone([None if x is None else 0 for x in results])
