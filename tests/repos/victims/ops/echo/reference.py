import torch


def reference(x, gate, before):
    h, outputs = 0 if before is None else before, []
    for term, keep in zip(x.unbind(1), gate.sigmoid().unbind(1), strict=True):
        h = keep * h + term
        outputs.append(h.sin())
    return torch.stack(outputs, 1), h
