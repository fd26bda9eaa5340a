"""An op's autocast policy."""

from typing import Any

import torch
from torch import Tensor

from .kernel import Kernel
from .layout import device_of
from .library import LIBRARY


class Autocast:
    def __init__(self, forward: Kernel) -> None:
        self._forward = forward
        self._policy = forward.op.autocast
        real = [spec.name for spec in forward.op.inputs if spec.element == "real"]
        self._positions = [forward.names.index(name) for name in real]
        # An op that promotes its inputs anyway does so with no copy.
        self.has_effect = self._policy != "promote" or not forward.op.promotes

    def cast(self, *arguments: Any) -> Any:
        """Like the built-in policies, this leaves float64 and integers alone."""
        device = device_of(arguments).type
        if not (self.has_effect and device != "meta" and torch.is_autocast_enabled(device)):
            return arguments
        eligible = {
            i: x
            for i in self._positions
            if isinstance(x := arguments[i], Tensor)
            and x.dtype in (torch.float16, torch.bfloat16, torch.float32)
        }
        if self._policy == "promote" and len({x.dtype for x in eligible.values()}) < 2:
            return arguments
        dtype = torch.get_autocast_dtype(device) if self._policy == "lower" else torch.float32
        return [x.to(dtype) if i in eligible else x for i, x in enumerate(arguments)]

    def register(self) -> None:
        keys = torch._C.DispatchKey
        skipped = torch._C.DispatchKeySet(keys.AutocastCPU).add(keys.AutocastCUDA)

        def kernel(*arguments: Any) -> Any:
            cast = self.cast(*arguments)
            with torch._C._ExcludeDispatchKeyGuard(skipped):
                return self._forward.call(cast)

        for key in ("AutocastCPU", "AutocastCUDA") if self.has_effect else ():
            LIBRARY.impl(self._forward.name, self._forward.python_kernel(kernel), key)
