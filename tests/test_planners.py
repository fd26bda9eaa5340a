"""The GPU's launch planners are host code, so their plans are checked here with no GPU.

Each program under planners/ follows a kernel's indexing, and changes when that does.
"""

import os
from pathlib import Path

import pytest
import torch

from rendering import ROOT, run

CSRC = ROOT / "template/_opsmith/csrc"
TORCH_HEADERS = Path(torch.__file__).parent / "include"
SOURCES = {
    "walk": ["pointwise/walk.cpp", "pointwise/sweep.cpp", "host/layout.cpp"],
}


@pytest.mark.builds
@pytest.mark.parametrize("planner", SOURCES)
def test_plans_cover_every_element_once(tmp_path, planner):
    sources = [CSRC / "opsmith" / name for name in SOURCES[planner]]
    compiler = [os.environ.get("CXX", "g++"), "-std=c++20", "-O2", "-I", CSRC, "-I", TORCH_HEADERS]
    run(*compiler, ROOT / f"tests/planners/{planner}.cpp", *sources, "-o", tmp_path / planner)
    # The program exits at a wrong plan. It ends with how many plans of each kind it has seen.
    counts = dict(line.split(": ") for line in run(tmp_path / planner).splitlines())
    assert counts
    assert "0" not in counts.values(), counts
