import torch


def reference(key, value, rate, before):
    w, error, outputs, weights = 0 if before is None else before, 0, [], []
    key = key * torch.rsqrt(1 + key.square().sum(-1, keepdim=True))
    key = key * torch.exp(-rate.relu().square())[..., None]
    for k, v, r in zip(key.unbind(-3), value.unbind(-2), rate.unbind(-2), strict=True):
        error = error / 4 + (v - (w * k).sum(-1)) / 2
        w = w + (r.sigmoid() * error)[..., None] * k
        leaky = error[..., None] * torch.nn.functional.leaky_relu(w, 0.25)
        weights.append(torch.where((w > 0) & (k > -0.5), w, leaky))
        outputs.append((w * weights[-1]).sum(-1) * v)
    return torch.stack(outputs, -2), torch.stack(weights, -3), w
