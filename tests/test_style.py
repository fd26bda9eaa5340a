"""Fresh output is already formatted, lint-free and well typed."""

import pytest

from rendering import EXAMPLES, MATRICES, render_named, run


@pytest.mark.parametrize("name", EXAMPLES + MATRICES)
def test_fresh_output(template, tmp_path, tmp_path_factory, name):
    repo = render_named(template, tmp_path / name, name)
    run("ruff", "check", cwd=repo)
    run("ruff", "format", "--diff", cwd=repo)
    sources = [path for suffix in ("h", "cpp", "cu", "cuh") for path in repo.rglob(f"*.{suffix}")]
    run("clang-format", "--dry-run", "--Werror", *sources)
    cache = tmp_path_factory.getbasetemp() / "mypy"
    assert "Success" in run("mypy", "--cache-dir", cache, cwd=repo)
