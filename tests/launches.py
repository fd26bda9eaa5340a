"""Counts the calls of ops."""

from torch.utils._python_dispatch import TorchDispatchMode


class Launches(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += func.namespace.endswith("_ops")
        return func(*args, **(kwargs or {}))
