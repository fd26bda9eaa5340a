"""Fresh output is already formatted, lint-free and well typed."""

import pytest

from rendering import EXAMPLES, MATRICES, render_named, run


@pytest.mark.parametrize("name", EXAMPLES + MATRICES)
def test_fresh_output(template, tmp_path, tmp_path_factory, name):
    repo = render_named(template, tmp_path / name, name)
    run("ruff", "check", cwd=repo)
    run("ruff", "format", "--diff", cwd=repo)
    # `make lint` has seen the runtime, which is the same in every repo.
    folders = [repo / "ops", repo / "_opsmith/csrc/glue"]
    suffixes = (".h", ".cpp", ".cu", ".cuh")
    sources = [path for folder in folders for path in folder.rglob("*") if path.suffix in suffixes]
    run("clang-format", "--dry-run", "--Werror", *sources)
    cache = tmp_path_factory.getbasetemp() / "mypy"
    assert "Success" in run("mypy", "--cache-dir", cache, cwd=repo)
