"""Each supported compiler and torch builds, and any other is refused in one line."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

from rendering import ROOT, TOOLS, build, render, render_named, run, script

OLDER_TOOLKITS = ["12.4", "12.8"]
FIND = (
    "import toolchain as t; s = t.find_torch() | t.find_compilers(); t.try_compilers(s); print(s)"
)


@pytest.fixture
def find(tmp_path):
    """Runs the search for a toolchain, with the stand-ins in tmp_path first on PATH."""

    def run_search(**variables):
        path = os.pathsep.join([str(tmp_path), os.environ["PATH"]])
        variables = {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1", **variables}
        return run(sys.executable, "-c", FIND, cwd=ROOT / "template/_opsmith/tools", **variables)

    return run_search


def installed(name):
    """`make test` installs these, where it finds micromamba."""
    folder = TOOLS.parent / name
    if not folder.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return folder


def toolkit(version):
    return str(installed(f"cuda-{version}"))


def assert_refused(find, message, **variables):
    with pytest.raises(AssertionError, match=message) as failure:
        find(**variables)
    said = str(failure.value).partition("\nassert")[0].strip().splitlines()
    assert len([line for line in said if "CUDA architectures" not in line]) == 1


@pytest.mark.builds
def test_every_pattern_compiles_with_cuda_12(template, tmp_path):
    """In one folder, so a change of CUDA_HOME has to be noticed."""
    repo = render_named(template, tmp_path / "repo", "pitfalls")
    for version in OLDER_TOOLKITS:
        # The CPU half is the same with any toolkit, so it is not optimised here.
        log = build(repo, CUDA_HOME=toolkit(version), CXX=str(unoptimised(tmp_path)))
        assert f"NVIDIA {version}" in log and "warning" not in log


@pytest.mark.builds
@pytest.mark.parametrize("version", [11, 14])
def test_every_pattern_compiles_with_another_gcc(template, tmp_path, version):
    compiler = unoptimised(tmp_path, installed(f"gcc-{version}") / "bin/g++")
    repo = render_named(template, tmp_path / "repo", "pitfalls")
    log = build(repo, OPSMITH_CUDA="0", CXX=str(compiler))
    assert f"GNU {version}" in log and "warning" not in log


def unoptimised(folder, compiler="g++"):
    return script(folder / "quick-g++", f'exec {compiler} "$@" -O0')


@pytest.mark.parametrize(
    ("gpus", "version", "chosen"),
    [
        ("8.6 8.6", "12.8", "86-real"),
        ("12.0", "12.4", "90-virtual"),
        ("5.2 9.0", "12.8", "90-real"),
        ("", "12.4", "75-real;80-real;90"),
    ],
)
def test_the_build_is_for_the_gpus_present(find, tmp_path, gpus, version, chosen):
    script(tmp_path / "nvidia-smi", f"printf '%s\\n' {gpus}")
    settings = find(TORCH_CUDA_ARCH_LIST="", CUDA_HOME=toolkit(version))
    assert f"'CMAKE_CUDA_ARCHITECTURES': '{chosen}'" in settings


def test_a_gpu_that_is_too_old(find, nvcc):
    assert_refused(find, "6.1 is too old: the kernels need 7.0", TORCH_CUDA_ARCH_LIST="6.1")
    if "release 13" in run("nvcc", "--version"):
        assert_refused(find, "too old for nvcc 13.* a CUDA 12 toolkit", TORCH_CUDA_ARCH_LIST="7.0")
    assert_refused(find, "'Hopper' is not an architecture", TORCH_CUDA_ARCH_LIST="Hopper")


def test_a_toolkit_that_is_too_old_or_not_there(find, tmp_path):
    assert_refused(find, "CUDA_HOME is .*, which has no bin/nvcc", CUDA_HOME=str(tmp_path))
    script(tmp_path / "bin/nvcc", "echo Cuda compilation tools, release 12.2, V12.2.140")
    assert_refused(find, "is nvcc 12.2, and this build needs 12.4", CUDA_HOME=str(tmp_path))


@pytest.mark.parametrize("missing", ["cuda_runtime.h", "libcudart_static.a"])
def test_a_toolkit_that_lacks_a_part(find, tmp_path, missing):
    def link(source, target):
        is_driver = Path(source).name == "nvcc"  # it finds the rest from its own real place
        return shutil.copy(source, target) if is_driver else os.symlink(source, target)

    ignore = shutil.ignore_patterns(missing)
    home = shutil.copytree(toolkit("12.8"), tmp_path / "cuda", True, ignore, link)
    assert_refused(find, "The toolkit of nvcc 12.8 lacks cuda", CUDA_HOME=str(home))


def test_a_host_compiler_that_is_too_new_or_too_old(find, tmp_path):
    newer = script(tmp_path / "g++-14", 'exec g++ -U__GNUC__ -D__GNUC__=14 -w "$@"')
    message = r"g\+\+-14 is too new for nvcc 12.4. Set CUDAHOSTCXX to g\+\+ 13 or older"
    assert_refused(find, message, CUDAHOSTCXX=str(newer), CUDA_HOME=toolkit("12.4"))
    older = script(tmp_path / "g++-9", 'exec g++ "$@" -std=c++17')
    assert_refused(find, r"does not compile C\+\+20", CXX=str(older), CUDA_HOME=toolkit("12.4"))


@pytest.mark.builds
def test_a_driver_that_is_too_old(nvcc, tmp_path):
    """With no driver at all, CUDA reports one that is too old."""
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has a driver")
    (tmp_path / "main.cpp").write_text("""#include <cstdio>
        #include "opsmith/core/check.h"
        int main() { std::puts(opsmith::detail::explain(cudaFree(nullptr)).c_str()); }""")
    run("nvcc", "-std=c++20", "-I", ROOT / "template/_opsmith/csrc", "main.cpp", cwd=tmp_path)
    assert "that built this package. Update the driver" in run(tmp_path / "a.out")


@pytest.mark.builds
def test_a_torch_in_the_layout_of_conda_forge(template, tmp_path):
    """Its headers and libraries are in the prefix, and its own folder only links to the latter."""
    real, folder = Path(torch.__path__[0]), tmp_path / "lib/site-packages/torch"
    (folder / "lib").mkdir(parents=True)
    (folder / "__init__.py").touch()
    shutil.copy(real / "version.py", folder)
    (tmp_path / "include").symlink_to(real / "include")
    shutil.copy(real / "lib/libc10.so", tmp_path / "lib")
    (folder / "lib/libc10.so").symlink_to(tmp_path / "lib/libc10.so")
    for name in ("libtorch.so", "libtorch_cpu.so"):
        (folder / "lib" / name).symlink_to(real / "lib" / name)
    repo = render(template, tmp_path / "repo", {"op_name": "tiny", "dtypes": "float32"})
    build(repo, OPSMITH_CUDA="0", PYTHONPATH=str(folder.parent), CXX=str(unoptimised(tmp_path)))
    assert f"{tmp_path}/include" in (repo / "build/compile_commands.json").read_text()
