import torch


def reference(x, gain):
    gain = torch.full_like(x, 0.5) if gain is None else gain
    peak, h, outputs, news = x.new_tensor(-torch.inf), 0, [], []
    for term, factor in zip(x.flip(0), gain.flip(0), strict=True):
        news.append(term > peak)
        peak = torch.where(news[-1], term, peak)
        h = torch.tanh(factor * h + term)
        outputs.append(h * peak)
    return torch.stack(outputs[::-1]), torch.stack(news[::-1])


def adjust(inputs):
    inputs.gain = None if inputs.gain is None else inputs.gain.tanh()
