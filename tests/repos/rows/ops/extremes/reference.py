# Opsmith format 1
import torch


def reference(x):
    return x.amax(0), torch.tanh(x).amin(0, keepdim=True), x.argmax(0), x.logsumexp(0), x.softmax(0)
