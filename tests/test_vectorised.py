"""The CPU loops of the examples vectorise. The compiler's report says so, with no clock."""

import json
import re
import shlex

import pytest

from rendering import run

PASSES = """
#include "glue/{name}/arguments.h"
#include "opsmith/scan/cpu.h"
#include "ops/{name}/kernel.h"
namespace opsmith::detail::scan {{
using K = Kernel<{name}_op::glue::Scan, Pass::backward, float>;
template void sweep_tile<K, Sweep::reverse>(const Tile&, const void*);
}}
"""


@pytest.mark.parametrize("name", ["linear_scan", "lif", "selective_scan"])
def test_a_scans_backward(built, tmp_path, name):
    """That has two loops: one takes the steps again, and one goes back through them."""
    objects = built(name) / "build/objects"
    entries = json.loads((objects / "compile_commands.json").read_bytes())
    entry = next(entry for entry in entries if entry["file"].endswith(f"{name}/cpu.cpp"))
    command = shlex.split(entry["command"])
    command = command[: command.index("-o")]
    (tmp_path / "backward.cpp").write_text(PASSES.format(name=name))
    options = ["-fopt-info-vec-all", "-S", "-o", tmp_path / "backward.s"]
    report = run(*command, *options, tmp_path / "backward.cpp", cwd=objects)
    source = (objects.parents[1] / "_opsmith/csrc/opsmith/scan/cpu.h").read_text().splitlines()
    line = next(i + 1 for i, text in enumerate(source) if "for (int lane" in text)
    verdicts = re.findall(
        rf"scan/cpu.h:{line}:\d+: \w+: (loop vectorized|couldn't vectorize)", report
    )
    assert set(verdicts) == {"loop vectorized"}
