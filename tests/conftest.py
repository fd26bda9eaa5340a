import functools
import importlib.util
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock

import rendering
from built_copy import copy_built

CCACHE = rendering.TOOLS.parent / "ccache/bin/ccache"


def pytest_addoption(parser):
    parser.addoption("--require-cuda", action="store_true", help="fail, not skip, without a GPU")
    parser.addoption("--repos", type=Path, help="keep built repos here, and reuse those it holds")


def pytest_collection_modifyitems(items):
    for item in items:
        if "built" in item.fixturenames:
            item.add_marker(pytest.mark.builds)


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    return rendering.copy_template(tmp_path_factory.mktemp("template"))


@pytest.fixture(scope="session", autouse=True)
def shared(tmp_path_factory):
    """A folder that all workers of this run see."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    if CCACHE.exists():  # much of what is compiled is the same in every repo
        os.environ.update(CCACHE_DIR=str(folder / "ccache"), CCACHE_BASEDIR=str(folder))
        for language in ("CXX", "CUDA"):
            os.environ[f"CMAKE_{language}_COMPILER_LAUNCHER"] = str(CCACHE)
    return folder


@pytest.fixture(scope="session")
def built(request, template, shared):
    """Gives the folder of a named repo, rendered and built by whichever worker needs it first."""
    may_run_on_a_gpu = torch.cuda.is_available() or request.config.getoption("--repos")
    root = (request.config.getoption("--repos") or shared / "repos").resolve()

    def cuda_settings(name):
        """Code that cannot run here is only checked, except for the examples'."""
        is_whole = may_run_on_a_gpu or name in rendering.EXAMPLES
        if not is_whole and name in rendering.FOR_THE_HARNESS:
            return {"OPSMITH_CUDA": "0"}
        flag = "--resource-usage" if is_whole else "--fdevice-syntax-only"
        script = shlex.quote(f"-DCMAKE_PROJECT_INCLUDE={rendering.ROOT}/tests/kernel_flag.cmake")
        return {"CMAKE_ARGS": f"{script} -DKERNEL_FLAG={flag}"}

    def get(name):
        repo, tried = root / name, shared / f"{name}.tried"
        with FileLock(shared / f"{name}.lock"):
            if not (repo / "build.log").exists():
                assert not tried.exists(), f"{name} failed to build in an earlier test"
                tried.touch()
                installed = importlib.util.find_spec(f"{name}_ops")
                assert not installed, f"uninstall {name}_ops, which would hide the one under test"
                shutil.rmtree(repo, ignore_errors=True)
                rendering.render_named(template, repo, name)
                log = rendering.build(repo, **cuda_settings(name))
                (repo / "build.log").write_text(log)
        return repo

    return get


@pytest.fixture(scope="session")
def package(built):
    """Imports a named repo's package."""

    @functools.cache
    def get(name):
        sys.path.append(str(built(name) / "src"))
        return importlib.import_module(f"{name}_ops")

    return get


@pytest.fixture
def nvcc():
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")


@pytest.fixture
def cuda(request):
    if not torch.cuda.is_available():
        stop = pytest.fail if request.config.getoption("--require-cuda") else pytest.skip
        stop("no GPU is available to this torch")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture
def structured(built, tmp_path):
    return copy_built(built("structured"), tmp_path)
