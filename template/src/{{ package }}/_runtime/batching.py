"""The vmap rule of an op and of each of its derivatives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .kernel import Kernel, Results, unwrap_lone
from .pointwise import align_batches


def _pointwise(kernel: Kernel, stacked: dict[str, Any]) -> Results:
    results = kernel(*align_batches(kernel.op, stacked))
    if not kernel.writes_gradients:
        return results
    inputs = [stacked[spec.name] for spec in kernel.writes]
    pairs = zip(results, inputs, strict=True)
    return tuple(None if grad is None else grad.reshape(x.shape).to(x) for grad, x in pairs)


def _one_by_one(kernel: Kernel, stacked: dict[str, Any], count: int) -> Results:
    def example(i: int) -> Results:
        def pick(x: Tensor) -> Tensor:
            # An empty batch runs on zeros, to learn the shapes of its results.
            return x[i] if count else x.new_zeros(x.shape[1:])

        return kernel(*(pick(x) if isinstance(x, Tensor) else x for x in stacked.values()))

    columns: Any = zip(*map(example, range(max(count, 1))), strict=True)
    return tuple(None if parts[0] is None else torch.stack(parts)[:count] for parts in columns)


def _all_have_batches(kernel: Kernel) -> bool:
    """Whether every output has a `...`, and in a derivative every differentiable input too."""
    op = kernel.op
    inputs = [] if kernel.writes is op.outputs else [s for s in op.inputs if s.differentiable]
    return all(spec.batched for spec in (*inputs, *op.outputs))


def vmap(kernel: Kernel, info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
    """One launch serves a pointwise op, and one in which all that varies has a leading `...`."""
    op, count = kernel.op, info.batch_size
    named = dict(zip(kernel.names, arguments, strict=True))
    varies = {n for n, dim in zip(named, dims, strict=True) if isinstance(dim, int)}
    stacked = dict(named)
    for (name, x), dim in zip(named.items(), dims, strict=True):
        if isinstance(x, Tensor):
            stacked[name] = x.movedim(dim, 0) if name in varies else x.expand(count, *x.shape)

    fixed = {spec.name for spec in op.inputs if not spec.batched}
    if op.pattern == "pointwise":
        results = _pointwise(kernel, stacked)
    elif not varies & fixed and _all_have_batches(kernel):
        results = kernel(*(named[n] if n in fixed else x for n, x in stacked.items()))
    else:
        results = _one_by_one(kernel, stacked, count)
    return unwrap_lone(results), unwrap_lone([None if x is None else 0 for x in results])
