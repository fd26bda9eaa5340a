"""An op that runs along some dimensions. csrc/opsmith/host/along.h has the same rules."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from . import broadcast
from .declaration import Pass, Results, Split, TensorSpec
from .layout import Form, fixed_order, holds


def _has_last(spec: TensorSpec) -> bool:
    """Whether it has one more dimension at its end, for components or for saved numbers."""
    return spec.saved or spec.components > 0


@dataclass(frozen=True, kw_only=True)
class Declaration(broadcast.Declaration):
    along: tuple[int | str, int | str]  # the first and the last dimension, or an argument's name

    @abstractmethod
    def saved_numbers(self, length: int) -> int:
        """How many numbers forward saves of a row of this length."""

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
        length = math.prod(whole[dim] for dim in self.row_dims(len(whole), arguments))
        for spec in (spec for spec in (*self.inputs, *self.outputs) if spec.per_row):
            shape = self.rows_shape(spec, whole, arguments)
            if spec in self.inputs and (x := arguments[spec.name]) is not None:
                own = spec.leading(x.shape)
                pairs = zip(reversed(own), reversed(shape), strict=False)
                if len(own) > len(shape) or any(holds(a != 1) and holds(a != b) for a, b in pairs):
                    problem = f"{spec.name} should broadcast to {shape}, got {list(own)}"
                    raise RuntimeError(f"{self.name}: {problem}")
                shape = x.shape
            elif _has_last(spec):
                shape.append(spec.components or self.saved_numbers(length))
            order = fixed_order(len(shape), "row_major")
            result[spec.name] = Form(shape, order, result[spec.name].dtype)
        return result

    def _spec_in(self, step: Pass, name: str) -> TensorSpec:
        return self.spec(next((x.like for x in step.reads if x.name == name), name))

    def _ranks(self, step: Pass, stacked: Mapping[str, Any]) -> dict[str, int]:
        rank = max(len(self.spec(n).leading(x.shape)) for n, x in self._whole(stacked).items())
        row = self.row_dims(rank, stacked)
        specs = {n: self._spec_in(step, n) for n, x in stacked.items() if isinstance(x, Tensor)}
        return {
            name: rank - len(row) * (spec.per_row and not spec.keepdim) + _has_last(spec)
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
            return len(whole) - dim - dropped + _has_last(spec)

        outputs = {
            spec.name: (self.rows_shape(spec, whole, arguments) if spec.per_row else [*whole])
            + [0] * _has_last(spec)
            for spec in self.outputs
        }
        for dim in (dim for dim in range(len(whole)) if dim not in row and whole[dim] != 1):
            backs = {name: from_end(self._spec_in(step, name), dim) for name in [*shapes, *outputs]}
            yield {
                name: len(shape) - backs[name]
                for name, shape in {**outputs, **shapes}.items()
                if len(shape) >= backs[name] and shape[-backs[name]] != 1
            }
