# Opsmith format 1
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import Tensor


def reference(logits: Tensor, target: Tensor, ignore_index: int, label_smoothing: float) -> Tensor:
    rows = logits.shape[:-1]
    losses = F.cross_entropy(
        logits.flatten(0, -2),
        target.expand(rows).flatten(),
        ignore_index=ignore_index,
        reduction="none",
        label_smoothing=label_smoothing,
    )
    return losses.view(rows).to(torch.promote_types(logits.dtype, torch.float32))


def adjust(inputs: SimpleNamespace) -> None:
    """Any class, and one row in four ignored."""
    classes = torch.randint_like(inputs.target, inputs.logits.shape[-1])
    inputs.target = torch.where(inputs.target == 0, inputs.ignore_index, classes)
    inputs.label_smoothing = min(inputs.label_smoothing, 1.0)


BENCHMARKS = [{"logits": (4096, 128256)}, {"logits": (512, 50257)}]
