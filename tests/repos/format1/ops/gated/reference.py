# Opsmith format 1
import torch.nn.functional as F


def reference(x, bias, gain):
    return F.gelu(x if bias is None else x + bias) * gain / 2
