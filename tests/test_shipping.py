"""Each way of installing gives a working op outside the checkout."""

import os
import re
import shutil
import sys
import zipfile

import pytest

from rendering import ROOT, TOOLS, build, commit, render, run

USE = "import torch, tiny_ops; print(tiny_ops.tiny(torch.tensor(torch.pi / 2)))"
PIP = [sys.executable, "-m", "pip"]
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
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
def test_an_unbuilt_package_names_the_fix(repo):
    with pytest.raises(
        AssertionError, match=r"tiny_ops is not built\. In its repo, run `make build`"
    ):
        run(sys.executable, "-c", USE, cwd=repo / "src")


@pytest.mark.builds
@needs_nvcc
def test_a_bad_architecture_is_refused(repo):
    with pytest.raises(AssertionError, match="'Hopper' is not an architecture"):
        build(repo, TORCH_CUDA_ARCH_LIST="Hopper")


@pytest.mark.builds
@needs_nvcc
def test_the_build_is_for_the_gpus_present(repo, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 8.6; echo 8.6\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(TOOLS), os.environ["PATH"]])
    assert "CUDA architectures: 8.6\n" in build(repo, TORCH_CUDA_ARCH_LIST="", PATH=path)


def test_windows_accepts_every_path_of_the_template():
    paths = [str(path.relative_to(ROOT)) for path in (ROOT / "template").rglob("*")]
    assert paths and not [path for path in paths if re.search(r'[<>:"|?*]', path)]
