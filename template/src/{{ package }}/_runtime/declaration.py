"""What an op's answers say, beyond its schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch

Element = Literal["real", "acc", "int32", "int64", "bool"]
Layout = Literal["automatic", "row_major", "channels_last"]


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
class Declaration:
    namespace: str
    name: str
    pattern: Literal["pointwise", "gather", "scatter", "custom"]
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    dtypes: Sequence[torch.dtype]
    autocast: Literal["promote", "float32", "lower"]
    aten: bool = False
    # The input and dimension that give each of these sizes.
    bound: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    # In order: a size's name and its expression, or None and a condition.
    steps: Sequence[tuple[str | None, str]] = ()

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
