import torch
import torch.nn.functional as F
from torch import Tensor


def reference(x: Tensor, weight: Tensor, gain: Tensor, bias: Tensor | None) -> tuple[Tensor, ...]:
    moved = F.pad(x, [1, len(weight)]).unfold(3, x.shape[3], 1)[:, :, :, : len(weight)]
    out = torch.einsum("kc,nchkw->nkhw", weight, x[:, :, :, None] + moved) * gain.sin()[:, None]
    out = out + (x.flip(1)[:, 1::3].sum(1) * gain)[:, None]
    return out if bias is None else out + bias[:, None, None], x.sum((2, 3))
