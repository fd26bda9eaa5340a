"""GPU kernels for one dtype keep their state in registers. The compiler's report needs no GPU."""

import re

import pytest

# A kernel's name, mangled, and the bytes of its stack frame.
REPORT = r"Function properties for (\w+(?:walk|general)_kernel\w+)\n\s*(\d+) bytes stack frame"


@pytest.mark.parametrize("name", ["swiglu", "flow_warp", "softsplat", "conv2d", "correlation"])
def test_no_stack_frame(nvcc, built, name):
    kernels = re.findall(REPORT, (built(name) / "build.log").read_text())
    tuned = [int(size) for kernel, size in kernels if re.search(r"Regular|PerDType", kernel)]
    assert len(tuned) >= 3 and not any(tuned)
