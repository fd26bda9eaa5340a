"""An op whose tensors broadcast. csrc/opsmith/host/broadcast.h has the same rules."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .declaration import BaseDeclaration, Pass, Results, Split
from .layout import Form, device_of, fixed_order, holds, stride_order, trailing_order


class Declaration(BaseDeclaration):
    promotes = True

    def may_move(self, x: Tensor) -> bool:
        return x.dim() == 0 and x.device.type == "cpu"

    def _promote(self, inputs: Mapping[str, Any]) -> torch.dtype:
        """Tensors with dimensions outrank those without, and integers count only when all are."""
        real = [inputs[spec.name] for spec in self.inputs if spec.element == "real"]
        floating = [x for x in real if x is not None and x.is_floating_point()]
        dtypes: list[torch.dtype]
        dtypes = [x.dtype for x in floating if x.dim() > 0] or [x.dtype for x in floating]
        if not dtypes:
            return self.dtype_without_real_inputs(inputs)
        return functools.reduce(torch.promote_types, dtypes)

    def _whole(self, arguments: Mapping[str, Any]) -> dict[str, Tensor]:
        """The inputs that make up the broadcast shape."""
        given = {spec.name: arguments[spec.name] for spec in self.inputs if not spec.per_row}
        return {name: x for name, x in given.items() if x is not None}

    def _shape(self, arguments: Mapping[str, Any]) -> Sequence[int]:
        whole = self._whole(arguments)
        try:
            shape: Sequence[int] = torch.broadcast_shapes(
                *(self.spec(name).leading(x.shape) for name, x in whole.items())
            )
        except (RuntimeError, ValueError) as error:
            shapes = ", ".join(f"{name} {list(x.shape)}" for name, x in whole.items())
            raise RuntimeError(f"{self.name}: these shapes should broadcast: {shapes}") from error
        return shape

    def forms(self, arguments: Mapping[str, Any]) -> dict[str, Form]:
        for spec in (spec for spec in self.inputs if spec.components):
            x = arguments[spec.name]
            if x is not None and (x.dim() == 0 or holds(x.shape[-1] != spec.components)):
                problem = f"should have a last dimension of {spec.components}, got shape"
                raise RuntimeError(f"{self.name}: {spec.name} {problem} {list(x.shape)}")
        given, shape = self._whole(arguments), self._shape(arguments)
        given = {n: x[..., 0] if self.spec(n).components else x for n, x in given.items()}
        dtype = self._promote(arguments)
        self.check_dtype(dtype)
        automatic = stride_order(len(shape), list(given.values()))
        result = {}
        for spec in (*self.inputs, *self.outputs):
            order = (
                automatic if spec.layout == "automatic" else fixed_order(len(shape), spec.layout)
            )
            own = given[spec.name].shape if spec.name in given else shape
            order = trailing_order(order, len(own))
            if spec.components:
                own, order = [*own, spec.components], [len(own), *order]
            result[spec.name] = Form(own, order, spec.dtype(dtype, arguments))
        return result

    def _ranks(self, step: Pass, stacked: Mapping[str, Any]) -> dict[str, int]:
        """For each tensor with a leading batch dimension, the rank at which those line up."""
        tensors = {name: x for name, x in stacked.items() if isinstance(x, Tensor)}
        return dict.fromkeys(tensors, max(x.dim() for x in tensors.values()))

    def _align_batches(self, step: Pass, arguments: Mapping[str, Any]) -> list[Any]:
        """Takes tensors with a leading batch dimension to one rank."""
        batched = {name: x for name, x in arguments.items() if isinstance(x, Tensor)}
        # A tensor with no dimensions has gained one, and must not win the promotion by that.
        examples = {name: x.new_empty([0] * (x.dim() - 1)) for name, x in batched.items()}
        dtype = self._promote({**arguments, **examples})
        device = device_of(batched.values())
        ranks = self._ranks(step, arguments)
        real = {spec.name for spec in self.inputs if spec.element == "real"}
        for name, x in batched.items():
            if x.dim() == 1:
                x = x.to(device, dtype if name in real else x.dtype)
            batched[name] = x.reshape(x.shape[0], *[1] * (ranks[name] - x.dim()), *x.shape[1:])
        return list({**arguments, **batched}.values())

    def call_stacked(
        self,
        step: Pass,
        run: Callable[..., Results],
        stacked: dict[str, Any],
        shared: Mapping[str, Any],
    ) -> Results:
        results = run(*self._align_batches(step, stacked))
        if not step.needs:
            return results
        pairs = zip(results, (stacked[result.like] for result in step.writes), strict=True)
        return tuple(None if grad is None else grad.reshape(x.shape).to(x) for grad, x in pairs)

    def splits(
        self, step: Pass, shapes: Mapping[str, Any], arguments: Mapping[str, Any]
    ) -> Iterator[Split]:
        rank = max(map(len, shapes.values()))
        for back in range(1, rank + 1):
            dims = {n: len(s) - back for n, s in shapes.items() if len(s) >= back and s[-back] != 1}
            if dims:
                yield dims | {spec.name: rank - back for spec in self.outputs}
