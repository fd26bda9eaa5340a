"""Every example, and starters for a matrix of answers, build cleanly and pass their own tests."""

import shutil
import sys

import pytest

from rendering import EXAMPLES, MATRICES, run


@pytest.mark.parametrize("name", EXAMPLES + MATRICES)
def test_generated_suite(request, built, name):
    repo = built(name)
    flags = ["--require-cuda"] if request.config.getoption("--require-cuda") else []
    output = run(sys.executable, "-m", "pytest", "-q", *flags, cwd=repo, PYTHONPATH="src")
    assert " passed" in output.splitlines()[-1]
    assert "warning" not in (repo / "build.log").read_text().replace("WARNING", "")
    assert bool(list(repo.glob("site/*/_cuda.so"))) == bool(shutil.which("nvcc"))
