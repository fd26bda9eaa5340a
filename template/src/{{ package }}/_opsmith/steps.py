"""An op that takes steps along one dimension. csrc/opsmith/host/steps.h has the same rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from . import along
from .layout import Form


@dataclass(frozen=True, kw_only=True)
class Declaration(along.Declaration):
    interval: int  # how many steps lie between two saved states
    state_size: int  # how many numbers all states have

    def saved_numbers(self, length: int) -> int:
        last: Any = torch.sym_max(length - 1, 0)
        checkpoints: int = last // self.interval
        return checkpoints * self.state_size if "backward" in self.passes else 0

    def forms(self, arguments: Mapping[str, Any]) -> dict[str, Form]:
        result, name = super().forms(arguments), self.outputs[-1].name
        last, *rows = result[name].order
        return result | {name: result[name]._replace(order=[*rows, last])}
