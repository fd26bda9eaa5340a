"""Autograd cannot follow NumPy, so this reference has no derivative of any order."""

import numpy as np
import torch


def reference(x):
    return torch.as_tensor(np.exp(-x.cpu().numpy()), device=x.device)
