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
    """One slice repeated with a stride of 0. The values change."""
    return x[:1].expand(x.shape) if x.dim() else x


def constant(x):
    """One element repeated, like the gradient of sum(). The values change."""
    return x.flatten()[:1].clone().reshape([1] * x.dim()).expand(x.shape) if x.numel() else x


def only_when(name, layout):
    """Why an op is wrong with this layout, if it is right on dense tensors."""
    if layout in (offset, offset_channels_last):
        return f"only when {name} lies inside other memory: a read is out of bounds or unaligned"
    state = {constant: "one expanded element, as from sum()", channels_last: "channels-last"}
    return f"only when {name} is {state.get(layout, layout.__name__)}: the kernel ignores strides"


INPUT_LAYOUTS = [permuted, channels_last, sliced, offset, offset_channels_last, expanded]
GRADIENT_LAYOUTS = [*INPUT_LAYOUTS, constant]
