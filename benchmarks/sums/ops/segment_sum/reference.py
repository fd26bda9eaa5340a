# Opsmith format 1
from types import SimpleNamespace

import torch
from torch import Tensor


def reference(x: Tensor, segment: Tensor, rows: int) -> Tensor:
    return x.new_zeros(rows, x.shape[1]).index_add(0, segment, x)


def build_case(case: SimpleNamespace) -> dict[str, Tensor] | None:
    return {"segment": torch.randint(case.rows, (case.E,))} if case.rows > 0 else None


BENCHMARKS = [{"E": 2**20, "C": 128, "rows": 100_000}]
