"""Ops under DistributedDataParallel, FSDP2 and DTensor, in two processes over gloo."""

import os
import sys

from rendering import ROOT, run


def test_two_processes(built, tmp_path):
    names = ["snake", "conv2d", "softsplat", "helpers", "pointwise_matrix"]
    names += ["layer_norm2d", "cross_entropy", "selective_scan"]
    path = os.pathsep.join(str(built(name) / "src") for name in names)
    script = ROOT / "tests/two_processes.py"
    output = run(
        sys.executable, script, tmp_path / "store", PYTHONPATH=path, GLOO_SOCKET_IFNAME="lo"
    )
    assert output.count("agrees") == 2
