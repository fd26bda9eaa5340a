import torch


def reference(x, decay, reset, before, dim, backwards):
    reset = x.new_zeros((), dtype=torch.bool) if reset is None else reset
    steps = list(
        zip(*(y.unbind(dim) for y in torch.broadcast_tensors(x, decay, reset)), strict=True)
    )
    h, outputs = x.new_ones(()) if before is None else before, [None] * len(steps)
    for t in range(len(steps))[:: -1 if backwards else 1]:
        term, gate, is_reset = steps[t]
        h = gate * torch.where(is_reset, 0, h) + term
        outputs[t] = h.tanh() * (t + 1) / len(steps)
    return torch.stack(outputs, dim), h


def adjust(inputs):
    inputs.decay = inputs.decay.tanh()
