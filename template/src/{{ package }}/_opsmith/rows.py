"""An op whose tensors broadcast and have rows. csrc/opsmith/host/rows.h has the same rules."""

import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from . import broadcast
from .declaration import Pass, Results, Split, TensorSpec
from .layout import Form, fixed_order, holds
from .library import BUILT


@dataclass(frozen=True, kw_only=True)
class Declaration(broadcast.Declaration):
    along: tuple[int | str, int | str]  # the first and the last dimension, or an argument's name

    @functools.cached_property
    def _plan(self) -> Any:
        """What only the build can tell."""
        return json.loads((BUILT / f"_{self.name}_row_plan.json").read_bytes())

    @property
    def saved(self) -> int:
        """How many numbers of each row forward saves."""
        return int(self._plan["cpu"]["saved"])

    def twins(self) -> list[tuple[int, int]]:
        return [(a, b) for a, b in self._plan["twins"]]

    def row_dims(self, rank: int, arguments: Mapping[str, Any]) -> range:
        """In a broadcast shape of this rank, whose first `_vmapped` dimensions are vmap's."""
        vmapped = arguments.get("_vmapped", 0)
        seen = rank - vmapped
        first, last = (int(arguments[x]) if isinstance(x, str) else x for x in self.along)
        for dim in (first, last):
            if not -max(seen, 1) <= dim < max(seen, 1):
                lacking = f"which a tensor of {seen} dimensions lacks"
                raise RuntimeError(f"{self.name}: it runs along dimension {dim}, {lacking}")
        return range(vmapped + first % seen, vmapped + last % seen + 1) if seen else range(0)

    def rows_shape(
        self, spec: TensorSpec, shape: Sequence[int], arguments: Mapping[str, Any]
    ) -> list[int]:
        """The shape that a per_row tensor has, or broadcasts to."""
        row = self.row_dims(len(shape), arguments)
        kept = (dim for dim in range(len(shape)) if spec.keepdim or dim not in row)
        return [1 if dim in row else shape[dim] for dim in kept]

    def forms(self, arguments: Mapping[str, Any]) -> dict[str, Form]:
        result, whole = super().forms(arguments), self._shape(arguments)
        for spec in (spec for spec in (*self.inputs, *self.outputs) if spec.per_row):
            shape = self.rows_shape(spec, whole, arguments) + [self.saved] * spec.saved
            if spec in self.inputs and (x := arguments[spec.name]) is not None:
                pairs = zip(reversed(x.shape), reversed(shape), strict=False)
                if x.dim() > len(shape) or any(holds(a != 1) and holds(a != b) for a, b in pairs):
                    problem = f"{spec.name} should broadcast to {shape}, got {list(x.shape)}"
                    raise RuntimeError(f"{self.name}: {problem}")
                shape = x.shape
            order = fixed_order(len(shape), "row_major")
            result[spec.name] = Form(shape, order, result[spec.name].dtype)
        return result

    def _spec_in(self, step: Pass, name: str) -> TensorSpec:
        return self.spec(next((x.like for x in step.reads if x.name == name), name))

    def _ranks(self, step: Pass, stacked: Mapping[str, Any]) -> dict[str, int]:
        rank = max(x.dim() for x in self._whole(stacked).values())
        row = self.row_dims(rank, stacked)
        specs = {n: self._spec_in(step, n) for n, x in stacked.items() if isinstance(x, Tensor)}
        return {
            name: rank - len(row) * (spec.per_row and not spec.keepdim) + spec.saved
            for name, spec in specs.items()
        }

    def call_stacked(
        self,
        step: Pass,
        run: Callable[..., Results],
        stacked: dict[str, Any],
        shared: Mapping[str, Any],
    ) -> Results:
        return super().call_stacked(
            step, run, stacked | {"_vmapped": stacked["_vmapped"] + 1}, shared
        )

    def splits(
        self, step: Pass, shapes: Mapping[str, Any], arguments: Mapping[str, Any]
    ) -> Iterator[Split]:
        """Those of every dimension but the row's."""
        whole = self._shape(arguments)
        row = self.row_dims(len(whole), arguments)

        def from_end(spec: TensorSpec, dim: int) -> int:
            dropped = len(row) * (spec.per_row and not spec.keepdim and dim < row.start)
            return len(whole) - dim - dropped + spec.saved

        outputs = {
            spec.name: [*self.rows_shape(spec, whole, arguments), *[0] * spec.saved]
            if spec.per_row
            else whole
            for spec in self.outputs
        }
        for dim in (dim for dim in range(len(whole)) if dim not in row and whole[dim] != 1):
            backs = {name: from_end(self._spec_in(step, name), dim) for name in [*shapes, *outputs]}
            yield {
                name: len(shape) - backs[name]
                for name, shape in {**outputs, **shapes}.items()
                if len(shape) >= backs[name] and shape[-backs[name]] != 1
            }
