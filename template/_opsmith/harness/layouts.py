"""The same values in other memory. Gaps are poisoned, so a kernel that ignores strides shows it."""

import torch


def _poisoned(like, shape):
    return like.new_full(shape, float("nan") if like.is_floating_point() else 1)


def permuted(x):
    order = list(reversed(range(x.dim())))
    return x.permute(order).contiguous().permute(order)


def channels_last(x):
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return x.contiguous(memory_format=formats.get(x.dim(), torch.contiguous_format))


def sliced(x):
    """Every other element of longer rows."""
    if x.dim() == 0:
        return x
    return _poisoned(x, (*x.shape[:-1], 2 * x.shape[-1] + 1))[..., 1::2].copy_(x)


def offset(x):
    """Dense in the same order, but one element past an aligned address."""
    memory = _poisoned(x, (2 * x.numel() + 2,))
    return memory.as_strided(x.shape, x.stride(), 1).copy_(x)


def offset_channels_last(x):
    """What an NHWC kernel gets with no copy."""
    return offset(channels_last(x))


def expanded(x):
    """A stride of 0 along the first dimension, if its slices are all the same."""
    first = x[:1].expand(x.shape) if x.dim() and len(x) else x
    return first if torch.equal(first, x) else x


def constant(x):
    """The first element, with every stride 0, like the gradient of sum()."""
    return x.flatten()[:1].clone().reshape([1] * x.dim()).expand(x.shape) if x.numel() else x


def prepared(x, layout):
    """Dense values that the layout can hold with no change."""
    if layout is expanded and x.dim() and len(x):
        return x[:1].expand(x.shape).contiguous()
    return constant(x).contiguous() if layout is constant else x


def is_moved(moved, x):
    return moved.data_ptr() != x.data_ptr() or moved.stride() != x.stride()


def state(layout):
    """Ends the phrase "x is"."""
    states = {
        channels_last: "channels-last",
        offset: "unaligned, inside other memory",
        offset_channels_last: "channels-last and unaligned, inside other memory",
        constant: "one expanded element, as from sum()",
    }
    return states.get(layout, layout.__name__)


INPUT_LAYOUTS = [permuted, channels_last, sliced, offset, offset_channels_last, expanded]
GRADIENT_LAYOUTS = [*INPUT_LAYOUTS, constant]
