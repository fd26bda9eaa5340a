# Opsmith format 1
import torch


def reference(src, index, dim_size):
    out = src.new_zeros(dim_size, src.shape[1])
    return out.scatter_reduce(0, index[:, None].expand_as(src), src, "amax", include_self=False)


def build_case(case):
    if case.dim_size <= 0 and case.E > 0:
        return None
    return {"index": torch.randint(max(case.dim_size, 1), (case.E,))}


def adjust(inputs):  # where a maximum is exactly 0, scatter_reduce shares its gradient with `out`
    inputs.src = torch.where(inputs.src == 0, 0.5, inputs.src)


BENCHMARKS = [
    {"E": 400_000, "C": 128, "dim_size": 40_000},
    {"E": 399_989, "C": 125, "dim_size": 40_009},
]
