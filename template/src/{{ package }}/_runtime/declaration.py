"""What an op's answers say, beyond its schema."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import torch

from .layout import Form, Layout

if TYPE_CHECKING:
    from .kernel import Kernel, Results

Element = Literal["real", "acc", "int32", "int64", "bool"]
# A way to divide a call: the outputs' dimension, and that of each tensor that has it.
Split = tuple[int, dict[str, int]]


def compute_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32


@dataclass(frozen=True)
class TensorSpec:
    name: str
    element: Element
    layout: Layout
    differentiable: bool = False
    optional: bool = False
    saved: bool = False
    hidden: bool = False
    batched: bool = False
    dims: Sequence[str] = ()  # expressions, after any batch dimensions

    @property
    def is_floating(self) -> bool:
        return self.element in ("real", "acc")

    def dtype(self, call_dtype: torch.dtype) -> torch.dtype:
        """The tensor's dtype in a call whose floating dtype is `call_dtype`."""
        return {
            "real": call_dtype,
            "acc": compute_dtype(call_dtype),
            "int32": torch.int32,
            "int64": torch.int64,
            "bool": torch.bool,
        }[self.element]


@dataclass(frozen=True)
class BaseDeclaration(ABC):
    namespace: str
    name: str
    pattern: Literal["pointwise", "gather", "scatter", "custom"]
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    dtypes: Sequence[torch.dtype]
    autocast: Literal["promote", "float32", "lower"]
    aten: bool = False

    @abstractmethod
    def forms(self, arguments: Mapping[str, Any]) -> dict[str, Form]:
        """The form of each output, and of each input's gradient."""

    @abstractmethod
    def call_stacked(
        self, kernel: "Kernel", stacked: dict[str, Any], shared: Mapping[str, Any]
    ) -> "Results | None":
        """Runs all of vmap's examples in one launch, if the op can.

        Every tensor in `stacked` starts with their dimension. `shared` has those that do not vary.
        """

    @abstractmethod
    def splits(self, kernel: "Kernel", shapes: Mapping[str, Any]) -> Iterator[Split]:
        """The ways in which a call on tensors of these shapes divides between processes."""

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
