"""Each way of installing gives a working op outside the checkout."""

import re
import sys
import zipfile

import pytest
import torch

from rendering import ROOT, commit, render, run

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
def test_an_unbuilt_package_names_the_fix(repo):
    with pytest.raises(
        AssertionError, match=r"tiny_ops cannot be imported. It is not built. Run `make build`"
    ):
        run(sys.executable, "-c", USE, cwd=repo / "src")


@pytest.mark.builds
def test_an_aten_wheel_requires_the_torch_that_built_it(template, tmp_path):
    repo = render(template, tmp_path, {"op_name": "tied", "pattern": "custom", "aten": True})
    hook = "import scikit_build_core.build as b; b.prepare_metadata_for_build_wheel('.')"
    run(sys.executable, "-c", hook, cwd=repo, PYTHONPATH="_opsmith/tools")
    (metadata,) = repo.glob("*.dist-info/METADATA")
    assert f"Requires-Dist: torch=={torch.__version__.split('+')[0]}\n" in metadata.read_text()


def test_the_templates_paths_suit_a_clone_on_a_windows_drive():
    paths = [str(path.relative_to(ROOT)) for path in (ROOT / "template").rglob("*")]
    assert paths and not [path for path in paths if re.search(r'[<>:"|?*]', path)]
