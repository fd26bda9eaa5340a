"""An op that reduces over rows. csrc/opsmith/host/rows.h has the same rules."""

import functools
import json
from typing import Any

from . import along
from .library import BUILT


class Declaration(along.Declaration):
    @functools.cached_property
    def _plan(self) -> Any:
        """What only the build can tell."""
        return json.loads((BUILT / f"_{self.name}_probed.json").read_bytes())

    def saved_numbers(self, length: int) -> int:
        return int(self._plan["cpu"]["saved"])

    def twins(self) -> list[tuple[int, int]]:
        return [(a, b) for a, b in self._plan["twins"]]
