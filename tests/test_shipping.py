"""Each way of installing gives a working op outside the checkout."""

import re
import sys
import zipfile

import pytest

from rendering import ROOT, build, commit, render, run

USE = "import torch, tiny_ops; print(tiny_ops.tiny(torch.tensor(torch.pi / 2)))"
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-build-isolation", "--no-deps"]


@pytest.fixture
def repo(template, tmp_path):
    return render(template, tmp_path / "repo", {"op_name": "tiny", "dtypes": "float32"})


def assert_installs(source, tmp_path, **variables):
    run(*PIP, "install", *OFFLINE, "--target", tmp_path / "site", source, **variables)
    assert "tensor(1.)" in run(sys.executable, "-c", USE, cwd=tmp_path, PYTHONPATH="site")


@pytest.mark.builds
def test_a_wheel_built_from_the_sdist(repo, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check", cwd=repo)
    (wheel,) = repo.glob("dist/*-py3-none-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {"tiny_ops/_cpu.so", "tiny_ops/py.typed"} <= set(names)
    assert all(name.startswith("tiny_ops") for name in names)
    assert_installs(wheel, tmp_path)


@pytest.mark.builds
def test_from_a_git_url(repo, tmp_path):
    assert_installs(f"git+file://{commit(repo)}", tmp_path, OPSMITH_CUDA="0")


@pytest.mark.builds
def test_an_unbuilt_package_and_a_bad_architecture_name_the_fix(repo):
    with pytest.raises(
        AssertionError, match=r"tiny_ops is not built\. In its repo, run `make build`"
    ):
        run(sys.executable, "-c", USE, cwd=repo / "src")
    with pytest.raises(AssertionError, match="'Hopper' is not an architecture"):
        build(repo, TORCH_CUDA_ARCH_LIST="Hopper")


def test_windows_accepts_every_path_of_the_template():
    paths = [str(path.relative_to(ROOT)) for path in (ROOT / "template").rglob("*")]
    assert paths and not [path for path in paths if re.search(r'[<>:"|?*]', path)]
