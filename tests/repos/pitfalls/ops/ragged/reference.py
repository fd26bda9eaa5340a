import torch


def reference(x, ends, scale):
    rows = torch.searchsorted(ends, torch.arange(len(x), device=x.device), right=True)
    return x.new_zeros(len(ends) + 1).index_add(0, rows, scale * x)[:-1]


def build_case(case):
    return {"ends": torch.randint(case.E + 1, (case.N,)).sort().values}
