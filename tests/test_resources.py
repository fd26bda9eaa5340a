"""GPU kernels keep their state in registers. The compiler's report needs no GPU."""

import re

import pytest

# A kernel's name, mangled, the bytes of its stack frame, and those that it spills.
REPORT = r"Function properties for (\w+)\n\s*(\d+) bytes stack frame, (\d+) bytes spill stores"


def kernels_of(repo, pattern):
    found = re.findall(REPORT, (repo / "build.log").read_text())
    return [(int(frame), int(spill)) for name, frame, spill in found if re.search(pattern, name)]


def test_no_stack_frame_in_a_pointwise_kernel(nvcc, built):
    kernels = kernels_of(built("swiglu"), "walk_kernel.*Regular")
    assert len(kernels) >= 3 and not any(frame for frame, _ in kernels)


@pytest.mark.parametrize("name", ["flow_warp", "softsplat", "rope", "causal_conv1d"])
def test_planned_kernels_do_not_spill(nvcc, built, name):
    """Their frames hold only the totals of long sums."""
    kernels = kernels_of(built(name), r"planned.*\dsum_")
    assert len(kernels) >= 4 and not any(spill for _, spill in kernels)


@pytest.mark.parametrize("name", ["layer_norm2d", "cross_entropy"])
def test_a_row_stays_in_registers(nvcc, built, name):
    """In the fast kernels of forward and backward. A frame holds only an assert's arguments."""
    kernels = kernels_of(built(name), "rows_kernel.*PassE[01]Ef.*AccessE[01]E")
    assert len(kernels) == 4 and all(frame < 32 and not spill for frame, spill in kernels)


@pytest.mark.parametrize("name", ["linear_scan", "lif", "selective_scan"])
def test_a_scans_states_stay_in_registers(nvcc, built, name):
    """Mamba's backward uses all of them, and spills a word or two."""
    kernels = kernels_of(built(name), "scan_kernel.*PassE[01]Ef")
    assert len(kernels) >= 3 and all(spill < 32 for _, spill in kernels)
