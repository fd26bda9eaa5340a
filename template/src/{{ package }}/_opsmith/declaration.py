"""What an op's answers say, beyond its schema."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from .layout import Form, Layout

Results = tuple[Tensor | None, ...]
# A way to divide a call: the dimension of each tensor that has it, the outputs among them.
Split = dict[str, int]


@dataclass(frozen=True)
class TensorSpec:
    name: str
    element: str  # "real", "acc", or the name of a dtype
    layout: Layout
    differentiable: bool = False
    optional: bool = False
    saved: bool = False
    hidden: bool = False
    batched: bool = False
    per_row: bool = False
    keepdim: bool = False
    components: int = 0  # the size of a vector's last dimension, which does not broadcast
    dtype_of: str | None = None  # the input whose dtype this output has
    dims: Sequence[str] = ()  # expressions, after any batch dimensions

    @property
    def is_floating(self) -> bool:
        return self.element in ("real", "acc") or "float" in self.element

    def leading(self, shape: Sequence[int]) -> Sequence[int]:
        """The part of the tensor's shape that broadcasts."""
        return shape[:-1] if self.components else shape

    def dtype(
        self, call_dtype: torch.dtype, inputs: Mapping[str, Any] | None = None
    ) -> torch.dtype:
        """The tensor's dtype in a call whose floating dtype is `call_dtype`."""
        model = (inputs or {}).get(self.dtype_of or "")
        if isinstance(model, Tensor) and model.is_floating_point() and model.dim() > 0:
            return model.dtype
        if self.element == "real" or (self.is_floating and call_dtype == torch.float64):
            return call_dtype
        own: torch.dtype = torch.float32 if self.element == "acc" else getattr(torch, self.element)
        return own


@dataclass(frozen=True)
class ScalarSpec:
    name: str
    type: str
    length: int | None = None  # of a list, and 0 for one of any length
    optional: bool = False


@dataclass(frozen=True)
class PassTensor:
    name: str
    role: Literal["value", "seed", "dot", "seed_dot", "derivative"]  # see core/declaration.h
    like: str  # the declared tensor whose shape and type it has


@dataclass(frozen=True, kw_only=True)
class Pass:
    """The forward or a derivative, as a dispatcher op.

    It takes the op's own arguments, the tensors that it `reads`, and a flag for each of `needs`.
    A `packed` one takes those as one list and the bits of one int, to stay within 64 arguments.
    """

    name: str
    reads: Sequence[PassTensor] = ()
    writes: Sequence[PassTensor]
    needs: Sequence[str] = ()  # one for each result, if those are gradients
    packed: bool = False


@dataclass(frozen=True, kw_only=True)
class BaseDeclaration(ABC):
    namespace: str
    name: str
    pattern: str
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    scalars: Sequence[ScalarSpec] = ()
    dtypes: Sequence[torch.dtype]
    autocast: Literal["promote", "float32", "lower"]
    aten: bool = False
    passes: Mapping[str, Pass]

    # Whether real inputs may differ in dtype.
    promotes: ClassVar[bool] = False

    @abstractmethod
    def forms(self, arguments: Mapping[str, Any]) -> dict[str, Form]:
        """The form of each output, and of each input's gradient."""

    @abstractmethod
    def call_stacked(
        self,
        step: Pass,
        run: Callable[..., Results],
        stacked: dict[str, Any],
        shared: Mapping[str, Any],
    ) -> Results | None:
        """Runs all of vmap's examples in one launch, if the op can.

        Every tensor in `stacked` starts with their dimension. `shared` has those that do not vary.
        """

    @abstractmethod
    def splits(
        self, step: Pass, shapes: Mapping[str, Any], arguments: Mapping[str, Any]
    ) -> Iterator[Split]:
        """The ways in which a call on tensors of these shapes divides between processes."""

    def may_move(self, x: Tensor) -> bool:
        """Whether a tensor may be on another device than the call."""
        return False

    def twins(self) -> list[tuple[int, int]]:
        """Pairs of differentiable inputs, by number, whose elements always get equal gradients."""
        return []

    def spec(self, name: str) -> TensorSpec:
        return next(spec for spec in (*self.inputs, *self.outputs) if spec.name == name)

    @property
    def returns(self) -> list[TensorSpec]:
        return [spec for spec in self.outputs if not spec.hidden]

    def dtype_without_real_inputs(self, inputs: Mapping[str, Any]) -> torch.dtype:
        dtypes = [x.dtype for spec in self.inputs if (x := inputs[spec.name]) is not None]
        return torch.float64 if torch.float64 in dtypes else torch.get_default_dtype()

    def check_dtype(self, dtype: torch.dtype) -> None:
        if dtype not in self.dtypes:
            built = " or ".join(map(str, self.dtypes))
            raise RuntimeError(f"{self.name}: the dtype should be {built}, got {dtype}")
