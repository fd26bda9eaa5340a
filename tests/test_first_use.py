"""A new user's path, on a machine that has only Python, git, make and g++."""

import os
import shutil
import sys

import pytest

import new_machine
from rendering import TOOLS, append, build, render, replace, run

pytestmark = pytest.mark.builds

TINY = {"op_name": "tiny", "dtypes": "float32"}
USE = "import torch, tiny_ops; print(tiny_ops.tiny(torch.tensor(0.0)))"
QUICK = "ARGS=-x -k values"


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    return new_machine.make_index(tmp_path_factory.mktemp("index"))


def test_copy_test_and_edit(template, tmp_path, index):
    shell, repo = new_machine.variables(tmp_path, index), tmp_path / "blend"
    answers = ["op_name=blend", "arity=3", "layout=NHWC", "kernel=contiguous", "dtypes=float64"]
    run("copier", "copy", "--defaults", *(f"--data={answer}" for answer in answers), template, repo)
    output = run("make", "test", cwd=repo, **shell)
    assert " passed" in output and "Building for the CPU only" in output

    kernel, reference = repo / "ops/blend/kernel.h", repo / "ops/blend/reference.py"
    replace(kernel, "sin(op.x0 + 2 * op.x1 + 3 * op.x2)", "lerp(op.x0, op.x1, sigmoid(op.x2))")
    # An import builds again, from a Python that is called by its path, as editors do.
    use = "import torch, blend_ops; print(blend_ops.blend(*torch.tensor([2, 4, 0]).double()))"
    assert "tensor(3.," in run(repo / ".venv/bin/python", "-c", use, PATH=shell["PATH"])
    with pytest.raises(AssertionError, match="out is wrong in"):
        run("make", "test", QUICK, cwd=repo, **shell)
    replace(reference, "torch.sin(x0 + 2 * x1 + 3 * x2)", "x0 + (x1 - x0) * torch.sigmoid(x2)")
    assert " passed" in run("make", "test", QUICK, cwd=repo, **shell)
    replace(reference, "x2: Tensor", "gate: Tensor")
    with pytest.raises(AssertionError, match=r"should have `def reference\(x0, x1, x2\):`"):
        run("make", "test", cwd=repo, **shell)
    replace(reference, "gate: Tensor", "x2: Tensor")
    with pytest.raises(AssertionError, match="no GPU is available"):
        run("make", "test", f"{QUICK} --require-cuda", cwd=repo, CUDA_VISIBLE_DEVICES="", **shell)

    for file, old, new, message in [
        (kernel, "op.x1", "op.x9", r"kernel\.h.*error.*x9"),
        (repo / "answers.yml", "arity: 3", "arity: 4", "changed in arity. Run `make regen`"),
    ]:
        replace(file, old, new)
        with pytest.raises(AssertionError, match=message) as failure:
            run("make", "build", cwd=repo, **shell)
        assert "pip" not in str(failure.value) and len(str(failure.value).splitlines()) < 15


def assert_imports_and_follows_an_edit(python, repo, shell):
    assert "tensor(0.)" in run(python, "-c", USE, **shell)
    replace(repo / "ops/tiny/kernel.h", "sin(", "cos(")
    replace(repo / "ops/tiny/reference.py", "sin(", "cos(")
    assert "tensor(1.)" in run(python, "-c", USE, **shell)


def test_uv(template, tmp_path, index):
    shell = new_machine.variables(tmp_path, index, TOOLS / "uv")
    repo = render(template, tmp_path / "tiny", TINY)
    run("uv", "sync", "--no-index", cwd=repo, **shell)
    assert_imports_and_follows_an_edit(repo / ".venv/bin/python", repo, shell)
    assert " passed" in run("make", "test", QUICK, cwd=repo, **shell)
    assert not list(repo.glob(".venv/lib/*/site-packages/pip"))


def test_pip_with_its_own_build_environment(template, tmp_path, index):
    shell, repo = new_machine.variables(tmp_path, index), render(template, tmp_path / "tiny", TINY)
    python = tmp_path / "env/bin/python"
    run("python3", "-m", "venv", tmp_path / "env", **shell)
    run(python, "-m", "pip", "install", "--editable", repo, **shell)
    # A plain install elsewhere leaves the editable one alone.
    run(python, "-m", "pip", "install", "--no-deps", "--target", "site", ".", cwd=repo, **shell)
    assert "tensor(0.)" in run(sys.executable, "-c", USE, PYTHONPATH=str(repo / "site"))
    assert_imports_and_follows_an_edit(python, repo, shell)

    moved = repo.rename(tmp_path / "moved")
    with pytest.raises(AssertionError, match=r"no longer is. Run `make build` in its new place"):
        run(python, "-c", USE, **shell)
    run("make", "build", f"PYTHON={python}", cwd=moved, **shell)
    assert "tensor(1.)" in run(python, "-c", USE, **shell)
    run("make", "clean", cwd=moved)
    with pytest.raises(AssertionError, match=f"It is not built. Run `make build` in {moved}"):
        run(python, "-c", USE, **shell)


@pytest.fixture(scope="module")
def tiny(template, tmp_path_factory):
    repo = render(template, tmp_path_factory.mktemp("tiny"), TINY)
    (repo / "shift.inc").write_text("0")
    kernel = repo / "ops/tiny/kernel.h"
    replace(kernel, "sin(op.x0)", 'sin(op.x0) +\n#include "shift.inc"\n')
    build(repo, OPSMITH_CUDA="0")
    return repo


@pytest.mark.parametrize(
    ("name", "old", "new"), [("ops/tiny/kernel.h", "sin(", "cos("), ("shift.inc", "0", "1")]
)
def test_content_decides_what_is_built_and_not_dates(tiny, name, old, new):
    older = shutil.copy2(tiny / name, tiny / "older")
    replace(tiny / name, old, new)
    os.utime(tiny / name, (0, 0))
    assert "tensor(1.)" in run(sys.executable, "-c", USE, cwd=tiny / "src")
    os.replace(older, tiny / name)
    assert "tensor(0.)" in run(sys.executable, "-c", USE, cwd=tiny / "src")


def test_settings_for_scikit_build_apply_to_an_editable_build(template, tmp_path):
    repo = render(template, tmp_path, TINY)
    replace(repo / "pyproject.toml", "wheel.py-api", 'cmake.define.MINE = "set"\nwheel.py-api')
    append(repo / "CMakeLists.txt", 'message(FATAL_ERROR "${MINE} and ${OTHER}")\n')
    with pytest.raises(AssertionError, match="set and given"):
        build(repo, OPSMITH_CUDA="0", CMAKE_ARGS="-DOTHER=given")


def test_a_user_who_cannot_write_there(tiny):
    """A folder in the lock's place refuses even root."""
    lock, kernel = tiny / "build/lock", tiny / "ops/tiny/kernel.h"
    shutil.rmtree(tiny / "build/objects")  # an import needs only the libraries
    lock.unlink()
    lock.mkdir()
    assert "tensor(0.)" in run(sys.executable, "-c", USE, cwd=tiny / "src")
    replace(kernel, "sin(", "cos(")
    with pytest.raises(AssertionError, match=r"not writable .* Have its owner run `make build`"):
        run(sys.executable, "-c", USE, cwd=tiny / "src")
    replace(kernel, "cos(", "sin(")
    lock.rmdir()


def test_a_build_without_cuda_says_so(tiny):
    script = """if True:
        import torch, tiny_ops
        cuda = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
        torch.ops.tiny_ops.tiny.default.redispatch(cuda, torch.ones(1))
    """
    with pytest.raises(AssertionError, match="tiny: tiny_ops was built without CUDA"):
        run(sys.executable, "-c", script, cwd=tiny / "src")
