"""Memory order, by the same rules as csrc/opsmith/host/layout.h, for sizes that may be symbolic."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

Layout = Literal["automatic", "row_major", "channels_last"]
# A tensor's dimensions, from the innermost in memory to the outermost.
Order = list[int]


class Form(NamedTuple):
    """How a declared tensor is in one call."""

    shape: Sequence[int]
    order: Order
    dtype: torch.dtype

    def new(self, device: torch.device) -> Tensor:
        return torch.empty_permuted(self.shape, self.order[::-1], dtype=self.dtype, device=device)


def device_of(values: Iterable[Any]) -> torch.device:
    """A call's device. Tensors with no dimensions may stay on the CPU."""
    devices = [x.device for x in values if isinstance(x, Tensor)]
    return next((device for device in devices if device.type != "cpu"), devices[0])


def holds(condition: Any) -> bool:
    """Whether a condition on sizes is true. One on data-dependent sizes counts as false."""
    if isinstance(condition, bool):
        return condition
    # Importing this takes half a second, which only a compiled program has already spent.
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return guard_or_false(condition)


def broadcast_stride(tensor: Tensor, dim: int, rank: int) -> int:
    own = dim - (rank - tensor.dim())
    return 0 if own < 0 or holds(tensor.shape[own] == 1) else tensor.stride(own)


def stride_order(rank: int, tensors: Sequence[Tensor]) -> Order:
    """As in built-in ops, the first tensor to tell two dimensions apart decides their order."""

    def compare(a: int, b: int) -> int:
        for tensor in tensors:
            stride_a, stride_b = (broadcast_stride(tensor, dim, rank) for dim in (a, b))
            if not any(map(holds, (stride_a == 0, stride_b == 0, stride_a == stride_b))):
                return 1 if holds(stride_a > stride_b) else -1
        return 0

    order = fixed_order(rank, "row_major")
    for moving in range(1, rank):
        for other in reversed(range(moving)):
            outside = compare(order[other], order[moving])
            if outside < 0:
                break
            if outside > 0:
                order[other], order[moving] = order[moving], order[other]
                moving = other
    return order


def fixed_order(rank: int, layout: Layout) -> Order:
    if layout == "channels_last" and rank in (4, 5):
        return [1, *range(rank - 1, 1, -1), 0]
    return list(reversed(range(rank)))


def trailing_order(order: Order, rank: int) -> Order:
    dropped = len(order) - rank
    return [dim - dropped for dim in order if dim >= dropped]
