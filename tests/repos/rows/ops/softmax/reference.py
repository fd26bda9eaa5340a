# Opsmith format 1
import torch


def reference(x, dim, logs):
    return (torch.log_softmax if logs else torch.softmax)(x, dim)
