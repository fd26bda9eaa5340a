"""What a case costs the reference, so that the harness draws none that it cannot afford."""

import contextlib
import math
import time

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .calls import as_tuple

BUDGET = 5 * 10**7  # elements that forward and backward may read and write
OVERHEAD = 2000  # what it costs to call one ATen op, in elements
SECONDS = 0.4  # for work that no count shows, as inside NumPy or a fused attention
LONG_SIZES = (1025, 4099, 16411, 65537)  # each four times the last


class OverBudget(BaseException):
    """Not an Exception, so that a reference's own `except` lets it through."""


def _elements(values):
    return sum(x.numel() for x in values if isinstance(x, torch.Tensor))


class Meter(TorchDispatchMode):
    """Counts work, and stops before an op that would allocate more than the budget."""

    def __init__(self):
        super().__init__()
        self.work = 0
        self._sizes = {}

    def _result_size(self, func, args, kwargs, values):
        """From the op's meta kernel, which is slow, so only where the result could be large."""
        key = tuple(x.shape if isinstance(x, torch.Tensor) else x for x in values)
        counts = (x.numel() if isinstance(x, torch.Size) else x for x in key)
        if math.prod(n for n in counts if isinstance(n, int) and n > 1) < math.isqrt(BUDGET):
            return 0
        if (func, key) not in self._sizes:
            self._sizes[func, key] = 0
            with contextlib.suppress(Exception):  # a size may depend on the values
                args, kwargs = tree_map_only(torch.Tensor, lambda x: x.to("meta"), (args, kwargs))
                kwargs |= {"device": "meta"} if "device" in kwargs else {}
                self._sizes[func, key] = _elements(as_tuple(func(*args, **kwargs)))
        return self._sizes[func, key]

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        self.work += OVERHEAD
        if func.is_view:
            return func(*args, **kwargs)
        values = tree_leaves((args, kwargs))
        self.work += _elements(values)
        if self.work + self._result_size(func, args, kwargs, values) > BUDGET:
            raise OverBudget
        result = func(*args, **kwargs)
        self.work += _elements(as_tuple(result))
        return result


def _seconds(function):
    """On one thread, so that neither the count of cores nor their load matters."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    start = time.thread_time()
    try:
        function()
        return time.thread_time() - start
    finally:
        torch.set_num_threads(threads)


def cost(subject, case):
    """The share of the budget that the reference takes on this case."""
    arguments = subject.arguments(case, torch.float64, "cpu")
    call, leaves = subject.closure(subject.with_grad(arguments), subject.plain_reference)

    def both_passes():
        # The tests report a reference that raises, and take one that has no gradients.
        with contextlib.suppress(Exception):
            torch.autograd.grad(sum(y.sum() for y in call(*leaves)), leaves, allow_unused=True)

    try:
        with Meter() as meter:
            seconds = _seconds(both_passes)
    except OverBudget:
        return math.inf
    if seconds > SECONDS / 4:  # which may be the meter's own time, or that of an import
        seconds = _seconds(both_passes)
    # Time counts only where it is long, so that cheap cases are the same on every machine.
    return max(meter.work / BUDGET, seconds / SECONDS if seconds > SECONDS / 4 else 0)


def longest(subject, case_of):
    """The last of the long sizes that the reference can afford. `case_of(size)` may give None."""
    found = None
    for case in filter(None, map(case_of, LONG_SIZES)):
        share = cost(subject, case)
        found = case if share <= 1 else found
        if share > 1 / 4:
            break
    return found
