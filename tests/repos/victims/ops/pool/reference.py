import torch.nn.functional as F


def reference(x, stride, padding):
    sines = F.pad(x.sin(), [padding, padding])
    return (sines[..., :-1] + sines[..., 1:])[..., ::stride], x.sum((2, 3))
