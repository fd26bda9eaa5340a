"""Fills the memory that an op allocates, to find the elements that its kernels never write."""

import contextlib
import ctypes
import functools
import importlib
import warnings

import torch

ALL_ONES = 0xFF  # NaN in every floating dtype, and -1 in an integer


@contextlib.contextmanager
def deterministic(warn_only):
    enabled = torch.are_deterministic_algorithms_enabled()
    warns = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=warn_only)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(enabled, warn_only=warns)


@functools.cache
def _fill_byte(package):
    """The variable in csrc/opsmith/host/tensor.cpp."""
    folder = importlib.import_module(f"{package}._opsmith.library").BUILT
    return ctypes.c_int.in_dll(ctypes.CDLL(str(folder / "_cpu.so")), "opsmith_fill_byte")


@contextlib.contextmanager
def cpu_filled(subject, byte=ALL_ONES):
    """Each CPU tensor that the op's binding allocates starts out filled with this byte."""
    variable = _fill_byte(subject.op.namespace)
    before, variable.value = variable.value, byte
    try:
        yield
    finally:
        variable.value = before


def _zero_cached_gpu_memory():
    """New tensors come from the allocator's free blocks, which still hold the last run's fill."""
    blocks = [block for segment in torch.cuda.memory_snapshot() for block in segment["blocks"]]
    sizes = sorted((b["size"] for b in blocks if b["state"] == "inactive"), reverse=True)
    # All are held at once, so that each takes a block of its own.
    return [torch.zeros(size, dtype=torch.uint8, device="cuda") for size in sizes]


def _holds_fill(x):
    if x.is_floating_point():
        return x.isnan()
    if x.dtype == torch.bool:
        return x.view(torch.uint8) != 0
    return (x == -1) | (x == torch.iinfo(x.dtype).max)


def find_unwritten(subject, compute):
    """Says which results follow what new memory holds, from one run with NaN there and one with 0.

    `compute()` runs the op, and gives its results by name.
    """
    # Deterministic mode does the filling on the GPU, and in ATen code.
    with cpu_filled(subject), deterministic(warn_only=True), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        poisoned = compute()
    marks = {name: _holds_fill(x).cpu() for name, x in poisoned.items()}
    if not any(mark.any() for mark in marks.values()):
        return {}
    if any(x.is_cuda for x in poisoned.values()):
        del poisoned
        _zero_cached_gpu_memory()
    with cpu_filled(subject, 0):
        zeroed = {name: x.cpu() for name, x in compute().items()}
    findings = {}
    for name, x in zeroed.items():
        follows = marks[name] & ~_holds_fill(x)
        if follows.any():
            how = "are computed from memory that was" if x[follows].any() else "are"
            findings[name] = (
                f"{follows.sum()} of {x.numel()} elements {how} never written, first at "
                f"{follows.nonzero()[0].tolist()}: they change with what new memory holds"
            )
    return findings
