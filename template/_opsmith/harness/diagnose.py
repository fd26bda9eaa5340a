"""The likely cause of a wrong result, from its pattern and from which nearby calls are right."""

import os

import torch


def from_pattern(actual, exact, wrong):
    """`wrong` marks the elements that are."""
    got, expected = actual[wrong], exact[wrong]
    if got.isnan().all() or (got == 0).all():
        return "these elements were never written, or come from memory outside a tensor"
    if expected.isnan().all():
        return "the kernel swallows a NaN"
    ratios = got / expected
    if len(ratios) > 2 and (ratios / ratios[0] - 1).abs().max() < 0.02 < abs(ratios[0] - 1):
        return f"it is off by a factor of {ratios.median():.3g}"
    if torch.allclose(actual.flatten().sort()[0], exact.flatten().sort()[0], rtol=0.02, atol=1e-3):
        return "the right values are in the wrong places: dimensions or layouts are swapped"
    return None


def controls(subject, case, dtype):
    """Calls that differ from a failing one in one way: (case, dtype, the cause if it passes)."""
    if dtype == torch.float64 and torch.float32 in subject.op.dtypes:
        yield case, torch.float32, "only float64 is: a float-only call or constant loses digits"
    if dtype.itemsize == 2 and subject.op.dtypes[-1].itemsize > 2:
        yield case, subject.op.dtypes[-1], "only 16-bit dtypes are: compute and sum in Acc<T>"
    usual = {name: x for name, x in case.items() if name not in subject.scalars}
    if usual != case:
        yield usual, dtype, "only at these scalar arguments: one is ignored, or two are swapped"
    if subject.size_names:
        side = max(3, min(case.get(name, 3) for name in subject.size_names))
        if subject.numel(case) < 5000:
            equal = {**case, **dict.fromkeys(subject.size_names, side)}
            yield equal, dtype, "only when sizes differ: two of them are swapped"
    if subject.numel(case) > subject.numel(subject.cases[0]):
        yield subject.cases[0], dtype, "only at this size: check the grid and the last partial tile"


def from_controls(subject, case, dtype, passes):
    """`passes(case, dtype)` says whether the op is right on that call."""
    if subject.has_fast_path and os.environ["OPSMITH_FAST_PATHS"] == "1":
        os.environ["OPSMITH_FAST_PATHS"] = "0"
        derived_is_right = passes(case, dtype)
        os.environ["OPSMITH_FAST_PATHS"] = "1"
        if derived_is_right:
            return "only the fast path is wrong: the derived kernel is right"
    causes = (cause for *call, cause in controls(subject, case, dtype) if passes(*call))
    return next(causes, None)
